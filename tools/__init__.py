"""Benchmarks and recipes, run from a checkout as `python -m tools.NAME`."""
