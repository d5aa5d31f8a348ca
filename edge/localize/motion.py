"""Filter a source's direction: the long mean while it is still, a fitted line while it moves."""

import numpy as np

_KEEP_STILL = 0.995
_KEEP_LINE = 0.8
_KEEP_ERRORS = 0.9
_SLOPE_DOUBT = 3.0  # Blocks squared: shrinks a slope that rests on a short stretch.
_MOVING_BELOW = 0.6  # The line's prediction error, as a share of the mean's.
_ERROR_DOUBT = 0.002
_COAST_BLOCKS = 16


class Motion:
    """Positions are a direction's components along the array's axes. Time counts blocks."""

    def __init__(self, position: np.ndarray, information: float) -> None:
        self.position = position
        self._mean = self._centre = position
        self._mean_weight = self._line_weight = information
        self._slope = self._covariance = np.zeros_like(position)
        self._centre_age = self._time_spread = 0.0
        self._mean_error = self._line_error = self._error_weight = 0.0
        self._moving = False

    @property
    def information(self) -> float:
        """The weight of the recent measurements."""
        return self._line_weight

    def advance(self) -> bool:
        """Move on by one block, and say whether the position changed."""
        self._centre_age += 1
        if self._moving:
            self.position = self._on_line()
        return self._moving

    def update(self, measured: np.ndarray, information: float) -> None:
        from_mean, from_line = measured - self._mean, measured - self._on_line()
        self._mean_error = self._mean_error * _KEEP_ERRORS + information * (from_mean @ from_mean)
        self._line_error = self._line_error * _KEEP_ERRORS + information * (from_line @ from_line)
        self._error_weight = self._error_weight * _KEEP_ERRORS + information
        doubt = _ERROR_DOUBT * self._error_weight
        self._moving = self._line_error + doubt < _MOVING_BELOW * self._mean_error

        self._mean_weight = self._mean_weight * _KEEP_STILL + information
        self._mean = self._mean + from_mean * (information / self._mean_weight)

        # Weighted least squares with forgetting, about the weighted centre in time and place.
        kept = self._line_weight * _KEEP_LINE
        self._line_weight = kept + information
        share = information / self._line_weight
        from_centre, lever = measured - self._centre, kept * share * self._centre_age
        self._covariance = self._covariance * _KEEP_LINE + from_centre * lever
        self._time_spread = self._time_spread * _KEEP_LINE + self._centre_age * lever
        self._centre = self._centre + from_centre * share
        self._centre_age *= 1 - share
        self._slope = self._covariance / (self._time_spread + _SLOPE_DOUBT * self._line_weight)
        self.position = self._on_line() if self._moving else self._mean

    def _on_line(self) -> np.ndarray:
        return self._centre + self._slope * min(self._centre_age, _COAST_BLOCKS)
