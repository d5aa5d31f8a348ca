"""A streaming polyphase resampler, Q23 in and out."""

from fractions import Fraction
from math import ceil, gcd

import numpy as np

from edge.frontend.fixed import quantise, round_and_saturate
from firmware_config.errors import EdgeError

TAP_BITS = 22
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 8000, 384000
_ZERO_CROSSINGS = 24  # More gives a sharper cut-off, for more CPU and delay.
_CUTOFF = 0.93  # Of the lower Nyquist frequency, so that little folds back below it.
_KAISER_BETA = 8.0  # Higher lets less fold back, and widens the cut-off.
_GROUP = 32  # Outputs per matrix product: enough to fill BLAS, few enough to add no real delay.
_MOST_PHASES = 1280  # More admits odder rates, with larger tables.


def check_rate(from_hz: int, to_hz: int, source: str) -> None:
    in_range = LOWEST_RATE_HZ <= from_hz <= HIGHEST_RATE_HZ
    if not in_range or to_hz // gcd(from_hz, to_hz) > _MOST_PHASES:
        raise EdgeError(
            f"{source}: a sample rate of {from_hz} Hz is not supported; use a usual rate from "
            f"{LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ} Hz, such as 16000, 44100 or 48000"
        )


def polyphase_taps(up: int, down: int) -> np.ndarray:
    """Q22 taps, (up, 2 * reach). Row p is for an output p / up samples after input `reach - 1`."""
    stretch = max(1.0, down / up)
    reach = ceil(_ZERO_CROSSINGS * stretch)
    distance = np.arange(1 - reach, reach + 1) - np.arange(up)[:, None] / up
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (distance / reach) ** 2))
    taps = np.sinc(distance * _CUTOFF / stretch) * window
    return quantise(taps / taps.sum(axis=1, keepdims=True), TAP_BITS)


class Resampler:
    """Output n lies at exactly n / `to_hz` seconds, so resampling shifts no time.

    A row's taps sum to less than 4 in magnitude, so sums stay below 2^23 * 2^24.
    """

    def __init__(self, from_hz: int, to_hz: int, channels: int) -> None:
        check_rate(from_hz, to_hz, "the stream")
        up, down = Fraction(to_hz, from_hz).as_integer_ratio()
        self._up, self._down = up, down
        taps = polyphase_taps(up, down) * 2.0**-TAP_BITS
        self._reach = taps.shape[1] // 2
        self._tables = [self._table(taps, group) for group in range(up // gcd(up, _GROUP))]
        self._span = max(len(table) for table in self._tables)
        self.lag_samples = self._span - self._reach  # The most input that waits for more.
        self._channels = channels
        self.reset()

    def reset(self) -> None:
        self._pending = np.zeros((self._channels, self._reach - 1))
        self._groups_done = 0

    def missing_samples(self, outputs: int) -> int:
        """The input that so many more outputs still need."""
        last_group = self._groups_done + (outputs - 1) // _GROUP
        needed = self._first_input(last_group) - self._first_input(self._groups_done) + self._span
        return needed - self._pending.shape[1]

    def process(self, samples: np.ndarray) -> np.ndarray:
        """(channels, samples) to as many (channels, resampled) as they complete."""
        pending = np.concatenate([self._pending, samples], axis=1)
        first, origin = self._groups_done, self._first_input(self._groups_done)
        last_start = origin + pending.shape[1] - self._span
        groups = max(0, ((last_start + 1) * self._up - 1) // (_GROUP * self._down) + 1 - first)
        output = np.empty((self._channels, groups, _GROUP))
        cycle = len(self._tables)
        for group in range(min(groups, cycle)):
            table = self._tables[(first + group) % cycle]
            target = output[:, group::cycle]
            windows = np.ndarray(
                (self._channels, target.shape[1], len(table)),
                buffer=pending,
                offset=8 * (self._first_input(first + group) - origin),
                strides=(pending.strides[0], 8 * self._first_input(cycle), 8),
            )
            target[:] = (windows.reshape(-1, len(table)) @ table).reshape(target.shape)
        self._groups_done += groups
        self._pending = pending[:, self._first_input(self._groups_done) - origin :]
        return round_and_saturate(output.reshape(self._channels, -1))

    def _first_input(self, group: int) -> int:
        return group * _GROUP * self._down // self._up

    def _table(self, taps: np.ndarray, group: int) -> np.ndarray:
        """The (inputs, _GROUP) matrix that makes one group of outputs."""
        starts, phases = np.divmod((group * _GROUP + np.arange(_GROUP)) * self._down, self._up)
        rows = (starts - starts[0])[:, None] + np.arange(taps.shape[1])
        table = np.zeros((rows.max() + 1, _GROUP))
        table[rows, np.arange(_GROUP)[:, None]] = taps[phases]
        return table
