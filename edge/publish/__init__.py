"""Where messages go: stdout, and MQTT by way of the outbox.

publisher -> outbox -> connection. Presence keeps the connection, and the retained topics true.
"""
