"""Files and tables, in and out. `formats.py` lists the formats."""
