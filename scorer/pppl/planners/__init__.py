"""Text to passes: what the model sees, what is hidden from it, and which positions are read."""
