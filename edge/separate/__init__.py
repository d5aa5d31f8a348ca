"""Each track's own audio, by mask-based MVDR."""
