"""Training examples from folders of clips."""
