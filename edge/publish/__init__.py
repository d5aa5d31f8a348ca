"""Where messages go: stdout and MQTT."""
