"""What the Listener needs of a detector, whatever the kind of model."""

from collections.abc import Iterable
from typing import Protocol

from edge.events.detection import Detection
from edge.frontend.stft import Spectra


class Detector(Protocol):
    @property
    def idle_blocks(self) -> float:
        """If no new sound comes, so many more blocks will change no source. 0 amid sound."""

    def process(self, spectra: Spectra) -> Iterable[tuple[int, list[Detection]]]:
        """Take whole blocks. For each decision, give the frames read by then and the sources."""

    def use_microphones(self, microphones: tuple[int, ...]) -> bool:
        """From now on ignore the other microphones' spectra, or return False if that cannot be."""

    def drain(self) -> Iterable[list[Detection]]:
        """The stream has broken off: make the decisions that were waiting for more of it."""

    def settled(self) -> list[Detection]:
        """The last word on the sources that are still open."""

    def interrupt(self) -> None:
        """Drop every source and count frames from 0 again, but keep the background."""

    def reset(self) -> None: ...
