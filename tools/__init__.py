"""Benchmarks, field trials, the device check and recipes, all run from a checkout."""
