"""What a calibration found, as a report and as an array file."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import tomli_w
from pydantic import ValidationError

from calibrate.bursts import RATE_HZ
from calibrate.hearing import Heard
from calibrate.matching import nearest_preset
from firmware_config.array import Array
from firmware_config.errors import CheckFailed, describe

SHAPES = {1: "line", 2: "flat", 3: "solid"}


@dataclass(frozen=True)
class Result:
    array: Array
    heard: Heard
    uncertainties_mm: np.ndarray
    findings: dict[str, Any]
    notes: list[str]  # What was assumed, and what the installer should still check.

    def report(self) -> dict[str, Any]:
        array, positions_mm = self.array, 1000 * np.array(self.array.positions_m)
        rows = zip(
            array.channel_map, positions_mm, self.uncertainties_mm, array.gains or (), strict=True
        )
        preset = nearest_preset(positions_mm)
        return {
            **self.findings,
            "nearest_preset": preset and {"name": preset[0], "distance_mm": round(preset[1], 1)},
            "microphones": {
                f"channel {channel}": {
                    "position_mm": rounded(position, 1),
                    "uncertainty_mm": rounded(uncertainty, 2),
                    "gain": gain,
                }
                for channel, position, uncertainty, gain in rows
            },
            "other_channels": {
                f"channel {channel}": role
                for channel, role in enumerate(self.heard.roles)
                if channel not in array.channel_map
            },
            "notes": self.notes,
        }

    def file_text(self) -> str:
        """Lists are laid out as people write them, where tomli-w gives each number a line."""
        array, lists = self.array, {"channels", "gains", "positions_m"}
        keys = {"version": array.version} | array.model_dump(exclude_defaults=True, exclude=lists)
        comments = [line for note in self.notes for line in textwrap.wrap(note, 98)]
        rows = "".join(f"  [{x:.5f}, {y:.5f}, {z:.5f}],\n" for x, y, z in array.positions_m)
        return (
            "".join(f"# {line}\n" for line in ["Written by edge-calibrate.", *comments])
            + f"channels = {list(array.channel_map)}\ngains = {list(array.gains or ())}\n"
            + f"positions_m = [\n{rows}]\n"
            + tomli_w.dumps(keys)  # Last, as the mixer's tables would take in any key after them.
        )


def array_from(heard: Heard, positions_mm: np.ndarray, order: list[int], **keys: Any) -> Array:
    """Row k of the positions belongs to microphone `order[k]` of those heard."""
    try:
        return Array(
            positions_m=rounded(positions_mm / 1000, 5),
            channels=tuple(heard.channels[each] for each in order),
            stream_channels=len(heard.roles),
            gains=rounded(heard.gains[order], 3),
            **keys,
        )
    except ValidationError as error:
        raise CheckFailed(f"the array found is not a real one: {describe(error, Array)}") from error


def start_times_s(bursts: list[slice]) -> list[float]:
    return sorted(round(float(burst.start) / RATE_HZ, 1) for burst in bursts)


def rounded(values: Any, digits: int) -> Any:
    return (np.round(values, digits) + 0.0).tolist()  # Adding 0 turns -0.0 into 0.0.
