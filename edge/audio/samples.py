"""Check the arrays that a program hands to a listener."""

import numpy as np

from edge.audio.floats import Mender, check_scale
from firmware_config.array import MOST_CHANNELS, Array
from firmware_config.errors import EdgeError

_NAME = "the (samples, channels) input"


class SampleCheck:
    def __init__(self, array: Array) -> None:
        self._array, self._mender = array, Mender(_NAME)
        self.reset = self._mender.reset
        self._form: object = None  # The latest samples' type and channels, which seldom change.
        self._are_floats = False

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """(samples, channels) of int16, int32 or finite floats. A refusal changes no state."""
        samples = np.asarray(samples)
        if (samples.dtype, samples.shape[1:]) != self._form:
            samples = self._accept(samples)
        if not self._are_floats:
            return samples
        check_scale(samples, _NAME)
        return self._mender.mend(samples)

    def _accept(self, samples: np.ndarray) -> np.ndarray:
        if not samples.dtype.isnative:
            samples = samples.astype(samples.dtype.newbyteorder("="))
        samples = samples[:, None] if samples.ndim == 1 else samples
        if (form := (samples.dtype, samples.shape[1:])) != self._form:
            self._check_form(samples)
            self._form, self._are_floats = form, samples.dtype.kind == "f"
        return samples

    def _check_form(self, samples: np.ndarray) -> None:
        if samples.ndim != 2 or not (
            samples.dtype.kind == "f" or samples.dtype in (np.int16, np.int32)
        ):
            raise EdgeError(
                f"samples are {samples.dtype} of shape {samples.shape}; "
                "give (samples, channels) of int16, int32 or floats"
            )
        if samples.shape[1] > MOST_CHANNELS:
            raise EdgeError(
                f"{_NAME}: has {samples.shape[1]} channels, and the limit is {MOST_CHANNELS}; "
                "if it is (channels, samples), transpose it with .T"
            )
        self._array.check_stream(samples.shape[1], _NAME)
