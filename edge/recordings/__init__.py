"""Recordings: several at a time, with progress, a CSV of events and a picture of each."""
