"""The hand-written encoder for BERT and RoBERTa."""
