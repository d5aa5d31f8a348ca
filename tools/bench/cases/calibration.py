"""How often edge-calibrate is right, refuses, or is wrong, on random arrays in random rooms."""

import json
import logging
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from calibrate.known import check_known
from calibrate.matching import shape_error
from calibrate.measure import measure
from calibrate.shape import Spacing
from calibrate.wavefront import centred, nearest_turn, spacings
from edge import Listener
from edge.pipeline.blas import OneBlasThread
from firmware_config.array import Array
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.geometry import angle_deg, unit_vector
from tools.bench import Result
from tools.bench.calibration_scenes import Conditions, protocol, random_array, record

_VARIED, _LEVEL = (-30.0, 50.0), (-5.0, 5.0)
_RING = 0.0463 * unit_vector(60 * np.arange(6), 0)


@dataclass(frozen=True)
class Case:
    ranks: tuple[int, ...] = (2, 3, 3)
    elevations_deg: tuple[float, float] | None = None  # The protocol's by default.
    others: int = 9
    conditions: Conditions = Conditions()  # noqa: RUF009
    spacing: bool = False
    ring: bool = False
    moved_m: float | None = None  # Check a known array, with one microphone so far out of place.


CASES = {
    "protocol": Case(),
    "claps": Case(conditions=Conditions(claps=True)),
    "near": Case(conditions=Conditions(distances_m=(0.5, 1.0))),
    "noisy": Case(conditions=Conditions(snr_db=8)),
    "line": Case(ranks=(1,)),
    "unmatched-ring": Case((2,), (0, 15), conditions=Conditions(unmatched=True), ring=True),
    "one-height": Case((3,), (0, 0)),
    "few-bursts": Case(others=5),
    "off-plane": Case((2,), (20, 50), spacing=True),
    "known": Case(others=0, conditions=Conditions(unmatched=True), moved_m=0),
    "known-moved": Case(others=0, conditions=Conditions(unmatched=True), moved_m=0.01),
}


def trial(case: Case, seed: int) -> dict[str, Any]:
    """With an odd seed, each of the first three bursts is 10° off."""
    rng = np.random.default_rng(seed)
    rank = int(rng.choice(case.ranks))
    count = int(rng.integers(max(3, rank + 1), 17 if rank > 1 else 7))
    true_m = _RING if case.ring else random_array(rng, count, rng.uniform(0.05, 0.3), rank)
    elevations_deg = case.elevations_deg or (_VARIED if rank == 3 else _LEVEL)
    directions = protocol(rng, elevations_deg, case.others, hand_deg=10 * (seed % 2))
    conditions = replace(case.conditions, rt60_s=rng.uniform(0.2, 0.5))
    audio, apart_mm = record(true_m, directions, conditions, seed), 1000 * spacings(true_m)
    if case.moved_m is not None:
        return {"outcome": _check_outcome(audio, true_m, rank, case.moved_m, rng)}
    first, second = np.unravel_index(apart_mm.argmax(), apart_mm.shape)
    spacing = Spacing(int(first), int(second), apart_mm.max()) if case.spacing else None
    began = time.process_time()
    try:
        result = measure(audio, spacing=spacing)
    except CheckFailed:
        return {"outcome": "refused"}
    cpu_s, found_m = time.process_time() - began, np.array(result.array.positions_m)
    if len(found_m) != len(true_m):
        return {"outcome": "wrong"}
    error_mm = 1000 * shape_error(found_m, true_m)
    limit_mm = 5 if case.ring else max(1.5, apart_mm.max() / 100)
    figures = {"shape_error_mm": error_mm, "cpu_s": cpu_s}
    if seed % 2 == 0:
        turned = found_m @ nearest_turn(found_m.T @ centred(true_m, 0))
        far = np.linalg.norm(found_m, axis=1) > 0.01
        units = [
            each[far] / np.linalg.norm(each[far], axis=1)[:, None] for each in (found_m, turned)
        ]
        figures["frame_error_deg"] = np.diag(angle_deg(*units)).max()
    if seed % 2 == 0 and rank > 1:
        sources = unit_vector(rng.uniform(0, 360, 4), rng.uniform(15, 45, 4))
        scene = record(true_m, sources, replace(conditions, claps=False), seed)
        arrays = result.array, Array(positions_m=true_m.tolist())
        measured, true = (_direction_error_deg(each, scene, sources) for each in arrays)
        figures["added_direction_error_deg"] = measured - true
    return {"outcome": "right" if error_mm <= limit_mm else "wrong"} | figures


def _check_outcome(
    audio: np.ndarray, true_m: np.ndarray, rank: int, moved_m: float, rng: np.random.Generator
) -> str:
    move, given_m = rng.standard_normal(3) * [1, 1, rank > 2], true_m.copy()
    given_m[0] += moved_m * move / np.linalg.norm(move)
    try:
        check_known(audio, Array(positions_m=given_m.tolist()))
    except CheckFailed:
        return "refused"
    return "wrong" if moved_m else "right"


def _direction_error_deg(array: Array, scene: np.ndarray, sources: np.ndarray) -> float:
    """The mean angle from each source to the nearest event of edge-run's."""
    with Listener(array) as listener:
        ends = [m for m in listener.process(scene) + listener.flush() if m["phase"] == "end"]
    heard = unit_vector(*np.array([[end["azimuth"], end["elevation"]] for end in ends]).T)
    return float(angle_deg(sources, heard).min(axis=1).mean())


def run(
    case: Annotated[str, Argument(help=" | ".join(CASES))] = "protocol",
    count: int = 100,
    first_seed: Annotated[int, Option(help="Seeds under 1000 are for tuning.")] = 1000,
) -> Result:
    if case not in CASES:
        raise EdgeError(f"{case}: no such case; choose one of {', '.join(CASES)}")
    logging.getLogger("edge").setLevel(logging.WARNING)
    rows = {}
    with OneBlasThread():
        for seed in range(first_seed, first_seed + count):
            rows[seed] = trial(CASES[case], seed)
            print(seed, json.dumps(rows[seed]), file=sys.stderr)
    summary: dict[str, Any] = dict(Counter(row["outcome"] for row in rows.values()))
    summary["seeds_not_right"] = [seed for seed, row in rows.items() if row["outcome"] != "right"]
    for name in sorted({name for row in rows.values() for name in row} - {"outcome"}):
        values = [row[name] for row in rows.values() if name in row]
        summary[name] = {"median": round(np.median(values), 2), "worst": round(max(values), 2)}
    return summary
