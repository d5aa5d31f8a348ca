"""Fit the perceptron that confirms tracks.

The tracker runs with the answers in the perceptron's place, and each judgement is kept. A source
should pass at some time, and soon; an echo should never pass.
"""

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn.functional import softplus

from edge.localize.confirmation import Confirmation
from edge.localize.track import Track
from tools.recipes.localiser_scenes import AMBIENCE
from tools.recipes.tracked_scene import SETTINGS, TrackedScene

log = logging.getLogger("edge.tools")

_RIGHT, _WRONG = 0.26, 0.36  # In radians. A track that is off by an angle between is left out.
_JUDGEMENTS = 24  # Kept of each trial.
_HIDDEN, _BATCH_TRIALS = 48, 1000
_HASTE, _HASTY_JUDGEMENTS = 0.12, 4  # Higher passes sources sooner, and more echoes.
_HASTE_BESIDE, _SOUNDING_BLOCKS = 0.04, 6  # Beside a sounding source, where most echoes are.
_FALSE_COST, _AMBIENCE_COST = 1.5, 0.15  # Against that of a missed source.


@dataclass
class Trial:
    """The judgements of one false track, or of a source's tracks until one of them passed."""

    cost: float  # Of missing it, or if negative of passing it.
    haste: float = 0.0
    cues: list[np.ndarray] = field(default_factory=list)


class Examiner(Confirmation):
    """Passes only true tracks: at judgement `patience`, or with `ask_weights` once they agree."""

    def __init__(self, scene: TrackedScene, ask_weights: bool, patience: int) -> None:
        super().__init__(scene.geometry, scene.tracker.beam, SETTINGS)
        self._scene, self._ask_weights, self._patience = scene, ask_weights, patience
        self._passes: Counter[int] = Counter()
        self.trials: dict[object, Trial] = {}
        scene.tracker.confirmation = self

    def passes(self, track: Track, others: list[Track], cues: list[float]) -> bool:
        miss, number = self._scene.nearest(track.seen)
        if _RIGHT < miss < _WRONG:
            return False
        cues = cues + self._reflections.cues(track, others)
        if miss >= _WRONG:
            self.trials.setdefault(track, Trial(-_FALSE_COST)).cues.append(np.array(cues, "f4"))
            return False
        # A source that has had a track before is less of a loss.
        is_minor = self._scene.sources[number].label == AMBIENCE or self._passes[number]
        key, cost = (number, self._passes[number]), _AMBIENCE_COST if is_minor else 1.0
        is_beside = any(each.confirmed and each.silent_blocks < _SOUNDING_BLOCKS for each in others)
        trial = self.trials.setdefault(
            key, Trial(cost, cost * (_HASTE_BESIDE if is_beside else _HASTE))
        )
        trial.cues.append(np.array(cues, "f4"))
        passes = len(trial.cues) >= self._patience and (
            not self._ask_weights or self._accepts(cues)
        )
        self._passes[number] += passes
        return passes


class _Batch:
    def __init__(self, trials: list[Trial], mean: np.ndarray, spread: np.ndarray) -> None:
        kept = [each.cues[:_JUDGEMENTS] for each in trials]
        self.inputs = torch.tensor((np.concatenate(kept) - mean) / spread)
        self.owner = torch.repeat_interleave(torch.tensor([len(each) for each in kept]))
        self.costs = torch.tensor([each.cost for each in trials])
        early = torch.cat([torch.arange(len(each)) for each in kept]) < _HASTY_JUDGEMENTS
        self.haste = torch.tensor([each.haste for each in trials])[self.owner] * early

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        highest = logits.new_full(self.costs.shape, -50).scatter_reduce(
            0, self.owner, logits, "amax"
        )
        wrong = self.costs.abs() @ softplus(-self.costs.sign() * highest)
        return (wrong + self.haste @ softplus(-logits)) / len(self.costs)


def fit(trials: list[Trial], steps: int) -> dict[str, np.ndarray]:
    rng, _ = np.random.default_rng(0), torch.manual_seed(0)
    cues = np.concatenate([each.cues for each in trials])
    mean, spread = cues.mean(axis=0, dtype=float), cues.std(axis=0, dtype=float) + 0.05
    mean[0], spread[0] = 0, 1  # The first cue is the constant that carries the biases.
    parts = np.array_split(rng.permutation(len(trials)), len(trials) // _BATCH_TRIALS + 1)
    batches = [
        _Batch([trials[n] for n in part], mean.astype("f4"), spread.astype("f4")) for part in parts
    ]
    hidden = torch.nn.Linear(len(mean), _HIDDEN, bias=False)
    output = torch.nn.Linear(_HIDDEN, 1, bias=False)
    optimiser = torch.optim.AdamW([hidden.weight, output.weight], 0.01, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    # Noise keeps it from leaning on fine differences, which real rooms will not repeat.
    noise = 0.1 * torch.randn(2 * max(len(each.inputs) for each in batches), len(mean))
    for step in range(steps):
        batch = batches[step % len(batches)]
        shaken = batch.inputs + noise[rng.integers(len(noise) // 2) :][: len(batch.inputs)]
        optimiser.zero_grad()
        batch.loss(output(hidden(shaken).relu())[:, 0]).backward()
        optimiser.step()
        schedule.step()
    loss = np.mean([each.loss(output(hidden(each.inputs).relu())[:, 0]).item() for each in batches])
    log.info("Confirmation: %d trials, %d judgements, loss %.4f", len(trials), len(cues), loss)
    weights = hidden.weight.detach().numpy() / spread
    weights[:, 0] -= weights @ mean
    return {"hidden": weights, "output": output.weight.detach().numpy()[0].astype(float)}
