"""What each tracked sound is: its features, and the evidence for each class."""
