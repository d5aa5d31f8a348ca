"""Hand over a source a block at a time, as a sound card would, and time each hand-over."""

import time
from collections.abc import Iterator

from edge.audio.pacing import in_blocks
from edge.audio.source import Chunk, Source
from edge.profile.stages import StageTimer

_BUFFER_S = 1.0  # A paced reader that falls further behind has overrun, as it would on a card.


class MeteredSource(Source):
    """A file is given at live pace if `paced`, and else at once. A card keeps its own pace."""

    def __init__(self, source: Source, block_s: float, paced: bool, timer: StageTimer) -> None:
        self._source, self._paced, self._timer = source, paced, timer
        self.name, self.rate_hz, self.channels = source.name, source.rate_hz, source.channels
        self.live = source.live or paced
        self._block_s = block_s
        self.overruns = 0
        self.captured_utc_s = 0.0  # When the latest block's last sample was captured.
        self.end_to_end_ms: list[float] = []
        self.audio_s = 0.0

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self._source if self._source.live else self._blocks():
            self.captured_utc_s = chunk.end_utc_s or time.time()
            self.overruns += chunk.lost_before > 0
            self.audio_s += len(chunk.samples) / self.rate_hz
            self._timer.begin_block()
            try:
                yield chunk
            finally:  # The reader may stop at this block.
                if len(chunk.samples):
                    self.end_to_end_ms.append((time.time() - self.captured_utc_s) * 1000)
                    self._timer.end_block()

    def close(self) -> None:
        self._source.close()

    def _blocks(self) -> Iterator[Chunk]:
        due, lost = time.time(), 0
        for block in in_blocks(self._source, self._block_s):
            due += len(block) / self.rate_hz
            if not self._paced:
                yield Chunk(block)
            elif time.time() - due > _BUFFER_S:
                lost += len(block)
            else:
                time.sleep(max(0, due - time.time()))
                yield Chunk(block, lost, due)
                lost = 0
