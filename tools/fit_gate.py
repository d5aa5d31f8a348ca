"""Fit the gate that confirms tracks, on scenes from tools/tuning_scenes.py.

The tracker runs with the answers in the gate's place, and each judgement is kept. A source
should pass at some time, and soon; an echo should never pass.
"""

import logging
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import torch

from edge.commands.command_line import run_command
from edge.localize.confirmation import WEIGHTS_PATH, Confirmation
from edge.localize.track import Track
from tools.scene_files import scene_paths
from tools.scene_tracking import TrackedScene

log = logging.getLogger("edge.tools")

_RIGHT, _WRONG = 0.26, 0.36  # In radians. A track that is off by an angle between is left out.
_JUDGEMENTS = 16
_HIDDEN = 32
_HASTE = 0.15
_FALSE_COST = 1.5


@dataclass
class History:
    cues: list[np.ndarray]
    true: list[float]  # For each judgement 1, 0, or NaN when it is neither.


class Examiner(Confirmation):
    """Confirms a true track when the present gate would, or at first at its third judgement."""

    def __init__(self, scene: TrackedScene, trust_gate: bool) -> None:
        super().__init__(scene.geometry, scene.tracker.beam)
        self._scene, self._trust_gate = scene, trust_gate
        self.histories: dict[Track, History] = {}

    def passes(self, track: Track, cues: np.ndarray) -> bool:
        miss, _ = self._scene.nearest(track.seen)
        history = self.histories.setdefault(track, History([], []))
        history.cues.append(cues)
        history.true.append(np.interp(miss, [_RIGHT, _WRONG], [np.nan] * 2, 1, 0))
        passes = super().passes(track, cues) if self._trust_gate else len(history.cues) > 2
        return passes and history.true[-1] == 1


def examine(wav: Path, trust_gate: bool) -> list[History]:
    scene = TrackedScene(wav)
    scene.tracker.gate = examiner = Examiner(scene, trust_gate)
    for _ in scene.run():
        pass
    return list(examiner.histories.values())


def fit(histories: list[History]) -> dict[str, np.ndarray]:
    kept = [(each.cues[:_JUDGEMENTS], each.true[:_JUDGEMENTS]) for each in histories]
    cues = np.concatenate([rows for rows, _ in kept])
    true = torch.tensor(np.concatenate([labels for _, labels in kept]))
    owner = torch.repeat_interleave(torch.tensor([len(labels) for _, labels in kept]))
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    mean[0], spread[0] = 0, 1  # The first cue is the constant that carries the biases.
    inputs = torch.tensor((cues - mean) / spread, dtype=torch.float32)
    torch.manual_seed(0)
    hidden = torch.nn.Linear(len(mean), _HIDDEN, bias=False)
    output = torch.nn.Linear(_HIDDEN, 1, bias=False)
    optimiser = torch.optim.AdamW([hidden.weight, output.weight], 0.01, weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 1500)
    softplus = torch.nn.functional.softplus
    for _ in range(schedule.T_max):
        logits = output(hidden(inputs + 0.05 * torch.randn_like(inputs)).relu())[:, 0]
        missed = softplus(-_highest(logits[true == 1], owner[true == 1])).sum()
        false = softplus(_highest(logits[true == 0], owner[true == 0])).sum()
        late = softplus(-logits[true == 1]).sum()
        loss = (missed + _FALSE_COST * false + _HASTE * late) / len(kept)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    log.info("%d tracks, %d judgements, loss %.4f", len(kept), len(cues), loss.item())
    weights = hidden.weight.detach().numpy() / spread
    weights[:, 0] -= weights @ mean
    return {"hidden": weights, "output": output.weight.detach().numpy()[0].astype(float)}


def _highest(logits: torch.Tensor, owner: torch.Tensor) -> torch.Tensor:
    tracks, place = owner.unique(return_inverse=True)
    return logits.new_full(tracks.shape, -50).scatter_reduce(0, place, logits, "amax")


def fit_gate(scenes: list[Path]) -> None:
    """Two rounds: the second adds what the first round's gate leads the tracker into."""
    histories: list[History] = []
    wavs = [wav for folder in scenes for wav in scene_paths(folder)]
    with Pool() as pool:
        for trust_gate in (False, True):
            jobs = [(wav, trust_gate) for wav in wavs]
            histories += [each for found in pool.starmap(examine, jobs) for each in found]
            weights = fit(histories)
            np.savez(WEIGHTS_PATH, hidden=weights["hidden"], output=weights["output"])


if __name__ == "__main__":
    run_command(fit_gate)
