"""Text to tokens with offsets, words and sentences."""
