"""Train and score the fixed-array models."""
