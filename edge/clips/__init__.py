"""Each event's own audio, saved without speech."""
