"""Class activity: for each track and step, how likely each kind of sound is to be sounding."""
