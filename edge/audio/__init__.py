"""Sources of audio: files and sound cards."""
