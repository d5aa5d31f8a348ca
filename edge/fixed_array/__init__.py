"""Fixed-array models on the device: their input, their sliding window, and their sources."""
