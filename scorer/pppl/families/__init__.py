"""Putting a model together from its files: a tokenizer, a planner and engines."""
