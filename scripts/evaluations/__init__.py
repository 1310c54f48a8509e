"""Accuracy on public data, written to results/."""
