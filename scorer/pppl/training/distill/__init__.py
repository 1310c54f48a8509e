"""Teaching a one-pass student to estimate the scores of a masked model."""
