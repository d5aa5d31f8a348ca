"""Measure and check an array."""
