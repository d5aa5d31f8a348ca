"""The pretrained tagger, YAMNet, and the head that the wide model puts on it."""
