"""What users get of the tracks: each block's directions and activity, and each track's audio."""
