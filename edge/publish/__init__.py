"""Where messages go: stdout, and MQTT by way of the outbox.

capture -> courier -> writer -> spool (an outbox on disk, one in memory) -> sender -> connection
"""
