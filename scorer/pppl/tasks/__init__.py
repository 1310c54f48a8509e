"""What scores are used for, written against `Scorer` alone."""
