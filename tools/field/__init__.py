"""Long trials of edge-run in the field, on real mosquitto and libasound."""
