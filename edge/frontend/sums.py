"""Sums as products with ones, which on a block cost half of what numpy's own sums do."""

from functools import cache

import numpy as np


@cache
def ones(count: int) -> np.ndarray:
    return np.ones(count, np.float32)


def total(values: np.ndarray) -> float:
    return float(values.ravel().dot(ones(values.size)))


def inner(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of the products of two real arrays of one shape."""
    return float(first.ravel().dot(second.ravel()))
