"""Files of many rows: reading them, resumable jobs, filtering and Ray."""
