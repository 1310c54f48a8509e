"""Token ids in, log-probabilities out. An engine knows nothing of texts or maskings."""
