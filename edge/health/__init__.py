"""Notice microphones that have gone wrong, and choose those to listen with."""

from edge.health.report import Health, Microphone, State

__all__ = ["Health", "Microphone", "State"]
