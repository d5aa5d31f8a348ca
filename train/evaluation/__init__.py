"""Score DCASE label files as the official scorers do."""
