"""What runs on the device: sound in, named and located events out."""

from edge.listener import Listener
from edge.message import Message
from firmware_config.errors import EdgeError

__all__ = ["EdgeError", "Listener", "Message"]
