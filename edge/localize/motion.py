"""Filter a source's direction: the long mean while it is still, a fitted line while it moves."""

import math
from collections.abc import Iterable

_KEEP_STILL = 0.995  # Higher steadies a still source, and follows a creeping one later.
_KEEP_LINE = 0.8  # Higher steadies a moving source, and lags in a turn.
_KEEP_ERRORS = 0.9  # Higher changes between the two less often, and later.
_SLOPE_DOUBT = 1.5  # Blocks squared: shrinks a slope that rests on a short stretch.
_MOVING_BELOW = 0.65  # The line's prediction error, as a share of the mean's.
_ERROR_DOUBT = 0.002  # Radians squared. Higher takes more of a slow movement for noise.
_SURE_INFORMATION = 6.0  # A measurement counts no more on the line. Lower evens out more noise.
_ASTRAY = 0.06  # In radians. Lower measures more still sources in every block.
_COAST_BLOCKS = 16  # Longer finds a mover again after a longer pause, unless it has stopped.


class Motion:
    """Positions are a direction's components along the array's axes. Time counts blocks.

    They are lists, since numpy is slower than Python on three numbers.
    """

    def __init__(self, position: Iterable[float], information: float) -> None:
        self.position = self._mean = self._centre = list(position)
        self._mean_weight, self._line_weight = information, _evened(information)
        self._covariance = [0.0] * len(self.position)
        self._centre_age = self._time_spread = 0.0
        self._mean_error = self._line_error = self._error_weight = 0.0
        self.moving = self.may_be_moving = False

    @property
    def information(self) -> float:
        """The weight of the recent measurements."""
        return min(self._line_weight**2, self._mean_weight)

    def advance(self) -> bool:
        """Move on by one block, and say whether the position changed."""
        self._centre_age += 1
        if self.moving:
            self.position = self._on_line()
        return self.moving

    def update(self, position: Iterable[float], information: float) -> None:
        measured, evened = list(position), _evened(information)
        from_mean, from_line = math.dist(measured, self._mean), math.dist(measured, self._on_line())
        self._mean_error = self._mean_error * _KEEP_ERRORS + evened * from_mean**2
        self._line_error = self._line_error * _KEEP_ERRORS + evened * from_line**2
        self._error_weight = self._error_weight * _KEEP_ERRORS + evened
        doubt = _ERROR_DOUBT * self._error_weight
        self.moving = self._line_error + doubt < _MOVING_BELOW * self._mean_error
        self.may_be_moving = self.moving or (
            from_line < from_mean - _ASTRAY / 4 and from_mean > _ASTRAY
        )

        self._mean_weight = self._mean_weight * _KEEP_STILL + information
        self._mean = _towards(self._mean, measured, information / self._mean_weight)

        # Weighted least squares with forgetting, about the weighted centre in time and place.
        kept = self._line_weight * _KEEP_LINE
        self._line_weight = kept + evened
        share = evened / self._line_weight
        lever = kept * share * self._centre_age
        self._covariance = [
            covariance * _KEEP_LINE + (new - centre) * lever
            for covariance, new, centre in zip(
                self._covariance, measured, self._centre, strict=True
            )
        ]
        self._time_spread = self._time_spread * _KEEP_LINE + self._centre_age * lever
        self._centre = _towards(self._centre, measured, share)
        self._centre_age *= 1 - share
        self.position = self._on_line() if self.moving else self._mean

    def _on_line(self) -> list[float]:
        spread = self._time_spread + _SLOPE_DOUBT * self._line_weight
        reach = min(self._centre_age, _COAST_BLOCKS) / spread
        return [
            centre + covariance * reach
            for centre, covariance in zip(self._centre, self._covariance, strict=True)
        ]


def _evened(information: float) -> float:
    """One sharp onset may rightly decide the mean, but it must not hide a movement."""
    return math.sqrt(min(information, _SURE_INFORMATION))


def _towards(start: list[float], end: list[float], share: float) -> list[float]:
    return [old + (new - old) * share for old, new in zip(start, end, strict=True)]
