"""Pretrained models that write from left to right."""
