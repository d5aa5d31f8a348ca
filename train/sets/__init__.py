"""Data sets of labelled array recordings, and their cached features."""
