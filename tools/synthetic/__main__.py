"""Write the clips."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from edge.commands.command_line import run_command
from edge.demo.sounds import RATE_HZ, phone
from tools.synthetic.machines import chainsaw, knocks, shot, street_siren
from tools.synthetic.series import SERIES
from tools.synthetic.voices import bark, cough, laugh
from train.clips.library import read_libraries
from train.clips.other_sounds import call, chirp, crackle, drone, ring, rub
from train.cores import on_all_cores

CLIPS: dict[str, tuple[Callable[[Generator], np.ndarray], int]] = {
    "siren": (street_siren, 150),
    "chainsaw": (chainsaw, 100),
    "gunshot": (shot, 100),
    "phone": (phone, 24),
    "knock": (knocks, 150),
    "cough": (cough, 200),
    "laughter": (laugh, 200),
    "dog": (bark, 100),
    "call": (call, 900),
    "chirp": (chirp, 100),
    "drone": (drone, 300),
    "ring": (ring, 200),
    "rub": (rub, 300),
    "crackle": (crackle, 200),
}


def write_clips(out: Path, recorded: list[Path], seed: int = 0) -> None:
    """Write OUT/<kind>/<n>.flac. RECORDED are training clips, from which series are made."""
    library, _ = read_libraries(recorded, list(SERIES), RATE_HZ)
    makers = {kind: [make] * count for kind, (make, count) in CLIPS.items()}
    for (kind, (make, count)), folders in zip(SERIES.items(), library.folders, strict=False):
        makers[kind] += [partial(make, clips=[*chain(*folders)])] * count

    def write(clip: tuple[str, int]) -> None:
        kind, number = clip
        sound = makers[kind][number](np.random.default_rng([seed, number, *kind.encode()]))
        (out / kind).mkdir(parents=True, exist_ok=True)
        soundfile.write(out / kind / f"{number:04}.flac", sound / np.ptp(sound) * 0.9, RATE_HZ)

    clips = [(kind, number) for kind, own in makers.items() for number in range(len(own))]
    on_all_cores(write, clips, "Clips")


if __name__ == "__main__":
    run_command(write_clips)
