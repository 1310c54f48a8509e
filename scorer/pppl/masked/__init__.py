"""Pseudo-log-likelihood from masked language models."""
