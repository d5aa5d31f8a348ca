"""The recipes that rebuild the shipped models from public audio."""
