"""Find the channel order and the turn with which a known layout explains the bursts."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from calibrate.frame import frame_of
from calibrate.hearing import Heard
from calibrate.matching import assign, likely_orders
from calibrate.shape import FRAME_BURSTS
from calibrate.wavefront import USUAL_NEARNESS, centred, locate, nearest_turn, overreach, rms
from firmware_config.array import Array
from firmware_config.errors import CheckFailed
from firmware_config.geometry import Geometry

_HAND = 0.12  # How far a bearing's component strays, when the hand is up to 10° off.
_LEVEL = 0.03  # How far a level burst's length strays. Less trusts the size more.
_MARGIN = 3.0  # Of cost, which is a sum of squared standard errors.
_SIZES = 0.78, 1.15  # Wider would accept another board of the same shape.
_LEAST_SEEN = 0.2  # A microphone with less of its error in sight is not judged.
_NO_TURN, _SLIGHT_TURN = np.radians([0.7, 12])


@dataclass(frozen=True)
class Mounting:
    order: tuple[int, ...]  # For each known microphone, which of those heard it is.
    turn: np.ndarray  # (3, 3), from the known positions to the true ones. It may mirror.
    size: float  # How large the array sounds, against the known one.
    errors_mm: np.ndarray  # For each microphone.
    cost: float

    @property
    def error_mm(self) -> float:
        return rms(self.errors_mm)


def find_mounting(known: Array, heard: Heard) -> Mounting:
    layout, as_given = _Layout(known, heard), tuple(range(known.microphones))
    orders = likely_orders(layout.own, -heard.paths_mm[:FRAME_BURSTS].T)
    candidates = []
    for order in dict.fromkeys([as_given, *map(layout.improved, orders)]):
        with suppress(CheckFailed):  # Under a wrong order, front, left and above are not square.
            candidates.append(layout.mounting(order, bonus=_MARGIN * (order == as_given)))
    best = min(candidates, key=lambda each: each.cost, default=None)
    if not best or best.error_mm > layout.allowed_mm or not _SIZES[0] < best.size < _SIZES[1]:
        raise CheckFailed(
            f"the bursts do not fit array {known.name!r} in any order or turn; check that the "
            "first three came from the front, the left and above, or measure it without --array"
        )
    _check_each_place(known, heard, layout, best.order)
    # A symmetric layout is turned and reordered into itself, so several answers are the same one.
    same = [each for each in candidates if layout.apart_mm(each, best) < layout.tolerance_mm / 2]
    rivals = [each for each in candidates if each.order not in [twin.order for twin in same]]
    if any(each.cost < best.cost + _MARGIN / 2 for each in rivals):
        raise CheckFailed(
            "two channel orders fit about equally well; add a few bursts from other directions, "
            "or measure the array without --array"
        )
    least = min(same, key=layout.angle)
    if layout.angle(least) > _SLIGHT_TURN:
        least = next((each for each in same if each.order == as_given), least)
    return replace(least, turn=np.eye(3)) if layout.angle(least) < _NO_TURN else least


def _check_each_place(
    known: Array, heard: Heard, layout: "_Layout", order: tuple[int, ...]
) -> None:
    """One microphone that is out of place hardly shows in the mean error."""
    worst, moved_mm = layout.most_moved(order)
    if moved_mm > layout.most_moved_mm:
        # With one path to spare, any of the microphones explains it equally well.
        told = known.microphones - 1 - layout.own.shape[1] > 1
        which = f"channel {heard.channels[order[worst]]}" if told else "a microphone"
        raise CheckFailed(
            f"{which} sounds {moved_mm:.0f} mm from its place in array {known.name!r}; clear "
            "anything from around the microphones and record again, or measure it without --array"
        )


class _Layout:
    def __init__(self, known: Array, heard: Heard) -> None:
        geometry = Geometry(known)
        self._positions, self._axes = 1000 * geometry.positions_m, geometry.axes
        self.own = self._positions @ self._axes.T
        self._radius_mm = rms(np.linalg.norm(self.own, axis=1))
        self._sphere = geometry if known.sphere_radius_m else None
        self._paths = heard.paths_mm
        baffle = 0.05 if self._sphere else 0.01
        self._noise_mm = float(np.linalg.norm([0.4, heard.ripple_mm, baffle * self._radius_mm]))
        self.tolerance_mm = 2.5 + 0.04 * self._radius_mm + heard.ripple_mm
        # With few microphones, most of an error goes into the bearing and is not seen.
        seen = max(1, known.microphones - 1 - min(2, len(self._axes))) / known.microphones
        self.allowed_mm = self.tolerance_mm * np.sqrt(seen)
        self.most_moved_mm = self.tolerance_mm + self._noise_mm

    def improved(self, order: tuple[int, ...]) -> tuple[int, ...]:
        """Match the channels again, now allowing for near sources and every burst."""
        for _ in range(2):
            expected = self._paths[:, order] - self._locate(order)[1]
            order = assign(np.square(expected[:, :, None] - self._paths[:, None]).sum(axis=0))
        return order

    def mounting(self, order: tuple[int, ...], bonus: float) -> Mounting:
        bearings, missed = self._locate(order)
        first, lengths = bearings[:FRAME_BURSTS], np.linalg.norm(bearings, axis=1)
        frame, rank = frame_of(first), len(self._axes)
        size = max(np.linalg.norm(first), lengths.max()) if rank == 1 else np.sort(lengths)[-2]
        if rank == 3:
            missed = missed + overreach(self.own, bearings, float(size))
        else:
            first = first * frame.any(axis=1, keepdims=True)
        cost = np.square(missed / self._noise_mm).sum() + np.square((first - frame) / _HAND).sum()
        cost += (max(0, size - 1) / _LEVEL) ** 2 + (min(0, size - 1) / _HAND) ** 2
        if rank == 2:
            cost += 3 * np.log1p(((lengths[lengths > 0.7] - size) / _LEVEL) ** 2 / 3).sum()
        # Which way up a nearly flat array is shows only in what its plane left unexplained.
        depths = self._positions - self.own @ self._axes
        turn = nearest_turn(frame @ self._axes - 1e-7 * missed[:FRAME_BURSTS] @ depths)
        errors_mm = np.sqrt(np.square(missed).mean(axis=0))
        return Mounting(order, turn, float(size), errors_mm, float(cost - bonus))

    def most_moved(self, order: tuple[int, ...]) -> tuple[int, float]:
        """The microphone whose move best explains what is left, and how far, in millimetres.

        The first bursts lie along the three axes, so each shows one component of a move.
        """
        left_mm = np.linalg.norm(self._locate(order)[1][:FRAME_BURSTS], axis=0)
        # The share of a microphone's own error that the bearing does not take up.
        seen = 1 - 1 / len(order) - np.diag(self.own @ np.linalg.pinv(self.own))
        seen[seen < _LEAST_SEEN] = np.inf
        worst = int((left_mm / np.sqrt(seen)).argmax())
        return worst, float(left_mm[worst] / seen[worst])

    def apart_mm(self, one: Mounting, other: Mounting) -> float:
        """The furthest that two answers put any channel from each other."""
        a, b = ((self._positions @ each.turn.T)[np.argsort(each.order)] for each in (one, other))
        return float(np.linalg.norm(a - b, axis=1).max())

    def angle(self, mounting: Mounting) -> float:
        """Roughly, in radians, how far the array's own axes are turned."""
        return float(np.linalg.norm(self._axes @ mounting.turn.T - self._axes, axis=1).max())

    def _locate(self, order: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        paths = self._paths[:, order]
        bearings, missed = locate(self.own, paths, USUAL_NEARNESS, self._noise_mm)
        for _ in range(3 if self._sphere else 0):
            bearings, missed = locate(
                self.own, paths - self._detours(bearings), 0.5, self._noise_mm
            )
        return bearings, missed

    def _detours(self, bearings: np.ndarray) -> np.ndarray:
        """The extra path round a rigid sphere."""
        assert self._sphere
        seen = bearings / np.linalg.norm(bearings, axis=1, keepdims=True).clip(1e-9)
        seen = seen if len(self._axes) == 3 else bearings
        arrival_s = self._sphere.arrival_s(seen @ self._axes)
        return centred(1000 * self._sphere.speed_of_sound_m_s * arrival_s + seen @ self.own.T)
