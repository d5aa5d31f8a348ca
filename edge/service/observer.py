"""What follows a run: the view, the files that it writes, the progress bar."""

from edge.audio.source import Chunk, Source
from edge.events.message import Message
from edge.pipeline.listener import Listener


class Observer:
    """Is told of a run on the capture thread, and must never wait. What it raises ends the run."""

    def waiting(self, fault: str) -> None:
        """After each try to open a card that is absent or busy at the start."""

    def opened(self, source: Source, listener: Listener) -> None:
        """Before each source's audio."""

    def send(self, message: Message) -> None:
        """Each message, in order, before the `heard` of the chunk that decided it."""

    def heard(self, chunk: Chunk) -> None:
        """After each chunk. Chunks are empty while a card gives nothing."""
