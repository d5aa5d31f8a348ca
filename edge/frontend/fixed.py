"""Fixed-point arithmetic on floating-point carriers.

float64 holds every integer below 2^53, and float32 every one below 2^24. While all partial sums
stay below that, BLAS computes an exact integer result whatever its order of summation, and so
the same one on every CPU. A table may be stored with a power of two already divided out, which
is exact too and saves the shift.
"""

import numpy as np

SAMPLE_BITS = 23
FULL_SCALE = float(1 << SAMPLE_BITS)


def quantise(values: np.ndarray, bits: int) -> np.ndarray:
    """Round to Q`bits`, halves to even."""
    return np.rint(values * 2.0**bits)


def to_q23(samples: np.ndarray) -> np.ndarray:
    """PCM integers, or floats with full scale at 1, as saturated Q23. NaN becomes silence."""
    if samples.dtype.type is np.int16:
        scaled = samples.astype(np.float64, "C")
        return np.multiply(scaled, 256.0, scaled)
    if samples.dtype == np.int32:
        return (samples >> 8).astype(np.float64, "C")
    scaled = np.multiply(samples, FULL_SCALE, dtype=np.float64, order="C")
    scaled[np.isnan(scaled)] = 0
    return round_and_saturate(scaled)


def round_and_saturate(values: np.ndarray) -> np.ndarray:
    """Round in place to the Q23 range."""
    np.rint(values, out=values)
    return values.clip(-FULL_SCALE, FULL_SCALE - 1, out=values)


def bit_length(values: np.ndarray) -> np.ndarray:
    """For each value, the least n with value < 2^n; 0 for zero."""
    return np.frexp(values)[1]
