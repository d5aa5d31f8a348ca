"""Hand over a recording as a sound card would."""

import time
from collections.abc import Iterator

import numpy as np

from edge.audio.source import Chunk, Source


def in_blocks(source: Source, block_s: float) -> Iterator[np.ndarray]:
    """The last block may be short."""
    size, rest = round(block_s * source.rate_hz), None
    for chunk in source:
        audio = chunk.samples if rest is None else np.concatenate([rest, chunk.samples])
        *blocks, rest = np.split(audio, range(size, len(audio) + 1, size))
        yield from blocks
    if rest is not None and len(rest):
        yield rest


class PacedSource(Source):
    """A reader that falls behind loses nothing, so the events are those of the recording."""

    live = False

    def __init__(self, source: Source, block_s: float) -> None:
        self._source, self._block_s = source, block_s
        self.name, self.rate_hz, self.channels = source.name, source.rate_hz, source.channels
        self.duration_s = source.duration_s

    def __iter__(self) -> Iterator[Chunk]:
        due_s = time.monotonic()
        for block in in_blocks(self._source, self._block_s):
            due_s += len(block) / self.rate_hz
            time.sleep(max(0, due_s - time.monotonic()))
            yield Chunk(block, end_utc_s=time.time() - (time.monotonic() - due_s))

    def close(self) -> None:
        self._source.close()
