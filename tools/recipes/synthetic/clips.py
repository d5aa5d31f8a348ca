"""Which synthetic clips there are, and how many of each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from edge.demo.sounds import RATE_HZ, phone
from tools.recipes.recordings import at_full_scale
from tools.recipes.synthetic import alarms, engines, impacts, machines, series, voices
from train.clips import other_sounds
from train.cores import on_all_cores

_Maker = Callable[[Generator], np.ndarray]
MAKERS: dict[str, dict[_Maker, int]] = {
    "smoke_alarm": {alarms.smoke_alarm: 400},
    "siren": {alarms.vehicle_siren: 480, alarms.air_raid_siren: 120, machines.street_siren: 60},
    "chainsaw": {machines.chainsaw: 200, engines.two_stroke_saw: 150},
    "gunshot": {machines.shot: 80, impacts.far_shots: 160},
    "glass_break": {impacts.breaking_glass: 250},
    "drone": {engines.multirotor: 120},
    "phone": {phone: 40},
    "knock": {machines.knocks: 150},
    "laughter": {voices.laugh: 150},
    "dog": {voices.bark: 100},
    "footsteps": {impacts.steps: 150},
    "rain": {impacts.raindrops: 120},
    "wind": {engines.howling_wind: 120},
    "vehicle": {engines.engine: 120},
    "insect": {engines.insects: 120},
    "other_beep": {alarms.beeps: 250},
    "other_horn": {alarms.horn: 120},
    "other_fan": {engines.fan: 120},
    "other_clap": {impacts.claps: 120},
    "other_clink": {impacts.clinks: 150},
    "other_hiss": {impacts.hiss: 80},
    "other_call": {other_sounds.call: 400},
    "other_chirp": {other_sounds.chirp: 100},
    "other_hum": {other_sounds.drone: 100},
    "other_ring": {other_sounds.ring: 100},
    "other_rub": {other_sounds.rub: 150},
    "other_crackle": {other_sounds.crackle: 150},
}
SERIES: dict[str, tuple[Callable[..., np.ndarray], int]] = {
    "gunshot": (series.automatic_fire, 150),
    "dog": (series.bout, 100),
    # Or the rhythm alone would make gunfire of a rattle or a gallop.
    **dict.fromkeys(("other_impact", "other_mechanism", "footsteps"), (series.automatic_fire, 200)),
}


def write_synthetic(out: Path, recorded: Path) -> None:
    """Write OUT/<class>/<maker>_<n>.wav. Series are made from the class folders in RECORDED."""
    jobs = [
        (label, f"{make.__name__}_{number:03}", make)
        for label, counts in MAKERS.items()
        for make, count in counts.items()
        for number in range(count)
    ]
    for label, (join, count) in SERIES.items():
        make = partial(join, files=sorted((recorded / label).glob("*.wav")))
        jobs += [(label, f"{join.__name__}_{number:03}", make) for number in range(count)]

    def write(job: tuple[str, str, _Maker]) -> None:
        label, name, make = job
        sound = make(np.random.default_rng(list(name.encode())))
        (out / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(out / label / f"{name}.wav", at_full_scale(sound), RATE_HZ, "PCM_16")

    on_all_cores(write, jobs, "Synthetic clips")
