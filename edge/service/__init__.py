"""A run on a device: its source, its status and its life under systemd."""
