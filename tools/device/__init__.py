"""Check a device's package without the device, under qemu."""
