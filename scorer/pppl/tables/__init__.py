"""Rows in and out. Each format is one file with a `read` and a `write`, and one row in `formats.py`."""
