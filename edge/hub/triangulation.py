"""Where rays meet, by weighted least squares on their angles, and how well that is known.

It is plain Python, since numpy is slower on a handful of numbers.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

EARSHOT_M = 5000.0
_SOURCE_SIZE_M = 0.3  # Keeps a device that stands right beside the source from being infallible.
_MOST_STEPS, _SETTLED_M = 8, 0.05
_LEAST_DETERMINANT = 1e-9  # Of the normal matrix, against its trace squared. Less is parallel.


class Ray(NamedTuple):
    east_m: float
    north_m: float
    bearing_rad: float  # Clockwise from north.
    sd_rad: float


class Fix(NamedTuple):
    east_m: float
    north_m: float
    covariance_m2: tuple[float, float, float]  # East, east with north, north.
    chi_squared: float

    @property
    def radius_m(self) -> float:
        """Of the circle that holds 95% of the error ellipse's probability."""
        east, both, north = self.covariance_m2
        middle, spread = (east + north) / 2, math.hypot((east - north) / 2, both)
        roundness = math.sqrt(max(middle - spread, 0) / (middle + spread))
        # The factor runs from 1.96 for a line to 2.45 for a circle. The cube is right to 1%.
        return math.sqrt(middle + spread) * (1.96 + 0.488 * roundness**2.7)

    def distance_m(self, other: "Ray | Fix") -> float:
        return math.hypot(self.east_m - other.east_m, self.north_m - other.north_m)

    def residual(self, ray: Ray) -> float:
        """How far one of its own rays misses it, in standard deviations."""
        return _linearise(ray, self.east_m, self.north_m)[0]

    def innovation(self, ray: Ray) -> float:
        """What another ray would add to `chi_squared`."""
        miss, by_east, by_north = _linearise(ray, self.east_m, self.north_m)
        east, both, north = self.covariance_m2
        return miss**2 / (
            1 + east * by_east**2 + 2 * both * by_east * by_north + north * by_north**2
        )


def cross(one: Ray, other: Ray) -> Fix | None:
    """None if they are parallel, or meet behind a device or out of earshot."""
    east_m, north_m = other.east_m - one.east_m, other.north_m - one.north_m
    if not (sine := math.sin(one.bearing_rad - other.bearing_rad)):
        return None
    along_one_m, along_other_m = (
        (east_m * math.cos(ray.bearing_rad) - north_m * math.sin(ray.bearing_rad)) / sine
        for ray in (other, one)
    )
    if not (0 < along_one_m < EARSHOT_M and 0 < along_other_m < EARSHOT_M):
        return None
    return fit(
        (one, other),
        one.east_m + along_one_m * math.sin(one.bearing_rad),
        one.north_m + along_one_m * math.cos(one.bearing_rad),
    )


def fit(rays: Sequence[Ray], east_m: float, north_m: float) -> Fix | None:
    """By Gauss-Newton, from a first guess. None if the rays fix no point."""
    for _ in range(_MOST_STEPS):
        east = both = north = pull_east = pull_north = chi_squared = 0.0
        for ray in rays:
            miss, by_east, by_north = _linearise(ray, east_m, north_m)
            east += by_east * by_east
            both += by_east * by_north
            north += by_north * by_north
            pull_east += by_east * miss
            pull_north += by_north * miss
            chi_squared += miss * miss
        determinant = east * north - both * both
        if determinant <= _LEAST_DETERMINANT * (east + north) ** 2:
            return None
        step_east_m = (north * pull_east - both * pull_north) / determinant
        step_north_m = (east * pull_north - both * pull_east) / determinant
        east_m, north_m = east_m + step_east_m, north_m + step_north_m
        if math.hypot(step_east_m, step_north_m) < _SETTLED_M:
            covariance = north / determinant, -both / determinant, east / determinant
            return Fix(east_m, north_m, covariance, chi_squared)
    return None


def _linearise(ray: Ray, east_m: float, north_m: float) -> tuple[float, float, float]:
    """A ray's angle less that of a point, and the latter's slopes, in standard deviations."""
    east_m, north_m = east_m - ray.east_m, north_m - ray.north_m
    range_m2 = east_m * east_m + north_m * north_m + 1e-9
    sd_rad = math.sqrt(ray.sd_rad**2 + _SOURCE_SIZE_M**2 / range_m2)
    miss_rad = math.remainder(ray.bearing_rad - math.atan2(east_m, north_m), math.tau)
    return miss_rad / sd_rad, north_m / range_m2 / sd_rad, -east_m / range_m2 / sd_rad
