"""The Debian package for a Jetson: how it is made, and how it settles in on the device."""
