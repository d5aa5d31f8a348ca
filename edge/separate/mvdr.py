"""One source's MVDR filter, from running covariances of its own bins and of the rest.

This is Souden's form, w = N^-1 S u / trace(N^-1 S), which learns the source's path through the
room, and so bears a wrong gain or direction. The reference u is the delay-and-sum beam.
"""

import numpy as np

from edge.separate.whitening import Whitening

_KEEP = 0.9975  # A frame, so about 6 s. Longer cancels more, and follows a change later.
_LOADING = 1e-3  # More is steadier, and cancels less.
_REFIT_FRAMES = 32  # Fitting is the main cost. Fewer cancels a new rival sooner.
_AIM_COSINE = np.cos(np.radians(2))  # A smaller turn is not worth new steering.
_TURN_FORGETS = 5  # More follows a moving source sooner, but loses more to a jittery direction.
_TINY = 1e-18


class Mvdr:
    def __init__(self, whitening: Whitening, direction: np.ndarray) -> None:
        self._whitening = whitening
        self._steer(direction)
        bins, channels = self._wave.shape
        self._covariances = np.zeros((2, bins, channels, channels), np.complex64)  # S and N.
        self._unfitted: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting_frames = self._due_frames = 0

    def has_turned(self, direction: np.ndarray) -> bool:
        return bool(direction.dot(self._direction) < _AIM_COSINE)

    def aim(self, direction: np.ndarray) -> None:
        """What was learnt fades, as far as each bin can tell that the source has moved."""
        if self.has_turned(direction):
            before = self._wave
            self._steer(direction)
            turn = np.arccos(np.abs((before.conj() * self._wave).sum(axis=1)).clip(0, 1))
            self._covariances *= np.exp(-_TURN_FORGETS * turn)[:, None, None]

    def matched_power(self, whitened: np.ndarray) -> np.ndarray:
        """(frames, bins): the power that a plane wave from the source would explain."""
        return np.square(np.abs(np.add.reduce(whitened * self._matched, axis=1)))

    def __call__(self, whitened: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """(frames, channels, bins) to (frames, bins), given the source's share of each bin."""
        self._unfitted.append((whitened, mask))
        self._waiting_frames += len(mask)
        if self._waiting_frames >= self._due_frames:
            self._fit()
            # A young filter has most to learn, so the waits begin short.
            self._due_frames = min(2 * self._due_frames + 2, _REFIT_FRAMES)
        return np.add.reduce(whitened * self._filter, axis=1)

    def _steer(self, direction: np.ndarray) -> None:
        self._direction = direction
        self._wave, self._beam = self._whitening.steer(direction)
        self._matched = np.ascontiguousarray(self._wave.T.conj())

    def _fit(self) -> None:
        whitened, mask = (np.concatenate(each) for each in zip(*self._unfitted, strict=True))
        self._unfitted, self._waiting_frames = [], 0
        frames, channels, _ = whitened.shape
        by_bin = np.ascontiguousarray(whitened.T)
        conjugate = by_bin.conj().transpose(0, 2, 1)
        own_part = by_bin * np.ascontiguousarray(mask.T, np.complex64)[:, None]
        self._covariances *= _KEEP**frames
        own, rest = self._covariances
        own += own_part @ conjugate
        rest += np.subtract(by_bin, own_part, out=own_part) @ conjugate
        # Loading is by the power of both, which keeps the quotient within float32.
        power = np.einsum("kfii->f", self._covariances).real / channels + _TINY
        loading = np.eye(channels, dtype="f") * (_LOADING * power)[:, None, None]
        ratio = np.linalg.solve(rest + loading, own + loading * _LOADING)
        weights = np.einsum("fij,fj->if", ratio, self._beam) / np.einsum("fii->f", ratio)
        self._filter = np.ascontiguousarray(weights.conj())
