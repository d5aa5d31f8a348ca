"""Score a model, or DCASE output files, as the official scorers do."""
