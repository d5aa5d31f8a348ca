"""The synthetic clips that the starter model trains on beside the recorded ones."""
