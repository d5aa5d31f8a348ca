"""Models, and their training on a workstation."""
