"""Small models that users train: n-grams, a character MLP and a model on BERT's embeddings."""
