"""Benchmarks and evaluations. Run one as `python -m scripts.benchmarks.engine DATA`."""
