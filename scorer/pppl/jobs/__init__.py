"""Any task over any files, with resume, progress, shards and Ray. `runner.py` is the place to start."""
