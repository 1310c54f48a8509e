"""Documents: their prose goes in, and edits come out. Each format is one file."""
