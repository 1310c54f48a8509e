"""The files of `rank`: N-best lists as recognisers write them, and saved weights."""
