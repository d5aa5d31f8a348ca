"""What runs on the device: sound in, named and located events out."""

from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.tracks.report import TrackAudio, Tracks
from firmware_config.errors import EdgeError

__all__ = ["EdgeError", "Listener", "Message", "TrackAudio", "Tracks"]
