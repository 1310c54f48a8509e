"""The parts of `rank`."""
