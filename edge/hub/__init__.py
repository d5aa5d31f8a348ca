"""The hub: it crosses the compass bearings of several devices into positions."""
