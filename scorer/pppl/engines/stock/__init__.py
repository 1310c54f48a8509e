"""Any language model that transformers can load."""
