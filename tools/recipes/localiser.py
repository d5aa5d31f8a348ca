"""Fit the localiser's two perceptrons, and write their weights into edge/localize."""

import logging
from math import ceil
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from edge.commands.command_line import run_command
from edge.localize import confirmation, refinement
from tools.recipes import fit_confirmation, fit_refinement
from tools.recipes.fit_confirmation import Examiner, Trial
from tools.recipes.localiser_scenes import Kind, draw_scene
from tools.recipes.localiser_sounds import Sounds
from tools.recipes.refinement_recorder import Recorder
from tools.recipes.tracked_scene import TrackedScene

log = logging.getLogger("edge.tools")

_FIRST_PATIENCE = 3  # With no weights to ask yet, a source passes at this judgement.
_CONFIRMATION_STEPS, _REFINEMENT_STEPS = 4000, 1400
# The scenes of each round. The second adds what the first one's weights lead the tracker into.
_ROUNDS = ({Kind.ANY: 1200, Kind.SHORT: 600}, {Kind.SHORT: 600, Kind.PLAIN: 700})


def record(
    sounds: Sounds, round_number: int, kind: Kind, scenes: int
) -> tuple[list[Trial], list[fit_refinement.Event]]:
    trials, events = list[Trial](), list[fit_refinement.Event]()
    for number in range(scenes):
        scene = TrackedScene(draw_scene(sounds, [round_number, number], kind))
        # Later, half the scenes show what would have come had a first judgement failed.
        patience = 1 + number % 2 if round_number else _FIRST_PATIENCE
        examiner = Examiner(scene, round_number > 0, patience)
        recorder = None if kind == Kind.SHORT else Recorder(scene)
        for _ in scene.run():
            pass
        trials += examiner.trials.values()
        events += recorder.events() if recorder else []
        if (number + 1) % 100 == 0:
            log.info("Round %d: %d of %d scenes", round_number + 1, number + 1, scenes)
    return trials, events


def fit_localiser(
    sounds: Annotated[list[Path], Argument(help="Training clips, in a folder for each class.")],
    rooms: Annotated[Path, Option(help="Measured impulse responses.")],
    scale: Annotated[float, Option(min=0.001, help="Times the usual scenes and steps.")] = 1.0,
) -> None:
    """Fit track confirmation and DOA refinement on random scenes."""
    library, trials, events = Sounds(sounds, rooms), list[Trial](), list[fit_refinement.Event]()
    for round_number, counts in enumerate(_ROUNDS):
        for kind, scenes in counts.items():
            new_trials, new_events = record(library, round_number, kind, ceil(scenes * scale))
            trials, events = trials + new_trials, events + new_events
        weights = fit_confirmation.fit(trials, ceil(_CONFIRMATION_STEPS * scale))
        np.savez(confirmation.WEIGHTS_PATH, hidden=weights["hidden"], output=weights["output"])
    hidden, output = fit_refinement.fit(events, max(20, ceil(_REFINEMENT_STEPS * scale)))
    np.savez(refinement.WEIGHTS_PATH, hidden=hidden, output=output)


if __name__ == "__main__":
    run_command(fit_localiser)
