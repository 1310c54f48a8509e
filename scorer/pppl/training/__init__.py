"""Corpora to model folders."""
