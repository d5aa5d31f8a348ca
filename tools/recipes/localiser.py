"""Fit the localiser's two perceptrons, and write their weights into edge/localize."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from edge.commands.command_line import run_command
from edge.localize import confirmation, refinement
from tools.recipes import fit_confirmation, fit_refinement
from tools.recipes.fit_confirmation import Examiner, Trial
from tools.recipes.localiser_scenes import draw_scene
from tools.recipes.localiser_sounds import Sounds
from tools.recipes.refinement_recorder import Recorder
from tools.recipes.tracked_scene import TrackedScene

log = logging.getLogger("edge.tools")

_FIRST_PATIENCE = 3  # With no weights to ask yet, a source passes at this judgement.


def record(
    sounds: Sounds, round_number: int, scenes: int
) -> tuple[list[Trial], list[fit_refinement.Event]]:
    trials, events = list[Trial](), list[fit_refinement.Event]()
    for number in range(scenes):
        scene = TrackedScene(draw_scene(sounds, [round_number, number]))
        # Later, half the scenes show what would have come had a first judgement failed.
        patience = 1 + number % 2 if round_number else _FIRST_PATIENCE
        examiner = Examiner(scene, round_number > 0, patience)
        recorder = None if round_number else Recorder(scene)
        for _ in scene.run():
            pass
        trials += examiner.trials.values()
        events += recorder.events() if recorder else []
        if (number + 1) % 200 == 0:
            log.info("Round %d: %d of %d scenes", round_number + 1, number + 1, scenes)
    return trials, events


def fit_localiser(
    sounds: Annotated[list[Path], Argument(help="Training clips, in a folder for each class.")],
    rooms: Annotated[Path, Option(help="Measured impulse responses.")],
    scenes: Annotated[int, Option(min=1, help="In each round.")] = 1200,
    rounds: Annotated[int, Option(min=1)] = 3,
    steps: Annotated[int, Option(min=20, help="Of the DOA refinement's fit.")] = 1200,
) -> None:
    """Each round has new scenes, and adds what the last round's weights lead the tracker into."""
    library, trials = Sounds(sounds, rooms), list[Trial]()
    for round_number in range(rounds):
        found, events = record(library, round_number, scenes)
        trials += found
        weights = fit_confirmation.fit(trials)
        np.savez(confirmation.WEIGHTS_PATH, hidden=weights["hidden"], output=weights["output"])
        if events:
            hidden, output = fit_refinement.fit(events, steps)
            np.savez(refinement.WEIGHTS_PATH, hidden=hidden, output=output)


if __name__ == "__main__":
    run_command(fit_localiser)
