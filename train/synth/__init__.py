"""Labelled scenes for any array, from clips."""
