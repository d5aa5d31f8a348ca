"""What runs on the device: sound in, named and located events out."""
