"""What a device is: its settings and its microphone array."""
