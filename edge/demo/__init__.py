"""A scene of synthetic sounds, to try the pipeline with no microphone."""
