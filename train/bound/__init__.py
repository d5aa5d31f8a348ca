"""Train and score the array-bound models."""
