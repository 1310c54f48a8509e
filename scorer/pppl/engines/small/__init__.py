"""The small neural models that `pppl train` makes."""
