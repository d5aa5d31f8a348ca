"""Rooms whose echo decays as a measured impulse response does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_config.errors import EdgeError
from train.sets.clip import NotAudio, read_pieces
from train.sets.folders import visible_files
from train.synth.pickup import RATE_HZ
from train.synth.room import Room

_READ_S, _SHORTEST_S = 3.0, 0.05
_USUAL_RT60_S = 0.5  # A room that rings for longer is made larger, or its echo would drown all.


def read_responses(folders: Sequence[Path]) -> list[np.ndarray]:
    """In order of name. A copy counts once, so that it cannot be in two splits."""
    responses: dict[bytes, np.ndarray] = {}
    for folder in folders:
        if not (paths := list(visible_files(folder))):
            raise EdgeError(f"{folder}: no files here; give --rooms a folder of impulse responses")
        responses |= {each.tobytes(): each for each in map(_read_response, paths)}
    return list(responses.values())


def measured_room(response: np.ndarray, rng: np.random.Generator) -> Room:
    room = Room.draw(rng).with_tail_of(response, RATE_HZ)
    return replace(room, size_m=room.size_m * max(1, room.rt60_s / _USUAL_RT60_S) ** (1 / 3))


def _read_response(path: Path) -> np.ndarray:
    try:
        response = next(read_pieces(path, _READ_S, RATE_HZ), np.zeros(1))
    except NotAudio as error:
        raise EdgeError(f"{error}; keep only impulse responses under --rooms") from error
    if not response[np.abs(response).argmax() + round(_SHORTEST_S * RATE_HZ) :].any():
        raise EdgeError(f"{path}: has no echo {_SHORTEST_S} s after its peak; remove it")
    return response
