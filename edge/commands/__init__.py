"""The device commands, one to a file."""
