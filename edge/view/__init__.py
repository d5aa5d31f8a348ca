"""The live view: a read-only page that shows what the array hears."""
