"""`fluency`: how likely people are to accept a text as prose of the model's language."""
