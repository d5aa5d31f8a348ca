"""Follow recorded still sources as the DOA refinement does, in torch, to fit its weights."""

import logging
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge.localize.refinement import FIT_CUE, KEEP_REPEATS, LEAST_CUE, MISFIT_CUE
from edge.localize.track import BLUR_FALL

log = logging.getLogger("edge.tools")

MICROPHONES = 8  # Smaller arrays are padded to this, and larger ones left out.
_HIDDEN, _BATCH = 32, 128
_OUTPUT_SCALES, _FIRST_OUTPUTS = (2.0, 1.0, 0.1, 1.0), (-1.0, 1.3, 0.0, -2.5)
_AIM_JITTER = 0.07  # Teaches whole steps, which a moving source needs.
_LOST_DEG = 20.0  # A larger error counts little more. Higher serves hard scenes at the rest's cost.


class Bins(NamedTuple):
    """A sample of one sighting, with a row for each bin."""

    number: np.ndarray
    phase: np.ndarray
    own: np.ndarray
    stands_for: np.ndarray
    cues: np.ndarray
    phasors: np.ndarray


class Event(NamedTuple):
    """Vectors are along the array's axes."""

    sightings: list[Bins]
    start: np.ndarray
    true: np.ndarray
    positions_m: np.ndarray
    chance: np.ndarray
    contrast: np.ndarray


class Batch:
    """Longest first, so that the events that go on at any block are the first so many."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events = sorted(events, key=lambda event: -len(event.sightings))
        self.start = _padded([event.start for event in events], 3)
        self.true = _padded([event.true for event in events], 3)
        self.rank = torch.tensor([len(event.start) for event in events])
        self.count = torch.tensor([float(len(event.positions_m)) for event in events])
        spreads = [e.positions_m / np.sqrt(np.square(e.positions_m).mean()) for e in events]
        self.spread = _padded(spreads, MICROPHONES, 3)
        self.to_offset = torch.linalg.pinv(self.spread) / self.count[:, None, None]
        chance = torch.tensor(np.array([event.chance for event in events]))
        contrast = torch.tensor(np.array([event.contrast for event in events]))
        self.bins = chance.shape[1]
        self.blocks: list[tuple[Any, ...]] = []
        for block in range(len(events[0].sightings)):
            going = [e.sightings[block] for e in events if len(e.sightings) > block]
            owner = torch.repeat_interleave(torch.tensor([len(each.own) for each in going]))
            number, *rest, phasors = map(
                torch.tensor, map(np.concatenate, zip(*going, strict=True))
            )
            fitting = chance[owner, number], contrast[owner, number]
            self.blocks.append(
                (len(going), owner, number, *rest, phasors.abs(), phasors.angle(), *fitting)
            )


def replay(batch: Batch, hidden: Tensor, output: Tensor, jitter: float = 0) -> Tensor:
    """Each event's last error, in degrees."""
    mean, ended = batch.start, []
    totals, repeats = torch.zeros(len(mean), 2), torch.zeros(len(mean), batch.bins)
    for index, block in enumerate(batch.blocks):
        going, owner, number, phase, own, stands_for, cues, length, angle, chance, contrast = block
        ended.append(torch.cat([mean[going:], totals[going:]], 1))
        mean, totals, repeats, rank = (x[:going] for x in (mean, totals, repeats, batch.rank))
        shake = jitter * torch.randn(going, 3) * torch.rand(going, 1)
        aim = mean + shake * (torch.arange(3) < rank[:, None])
        aim = aim / aim.norm(dim=1).maximum((rank < 3).float())[:, None]

        paths = (batch.spread[:going] @ aim[:, :, None])[:, :, 0].index_select(0, owner)
        turned, count = angle - paths * phase[:, None], batch.count[owner]
        real, imaginary = length * turned.cos(), length * turned.sin()
        real_sum, imaginary_sum = real.sum(1, keepdim=True), imaginary.sum(1, keepdim=True)
        coherence = ((real_sum**2 + imaginary_sum**2)[:, 0] - count) / (count * (count - 1))
        fits = ((coherence - chance) * contrast).relu()
        aimed = torch.stack([(1 - coherence).clamp(min=LEAST_CUE).log(), fits], 1)
        cues = torch.cat([cues[:, :MISFIT_CUE], aimed, cues[:, FIT_CUE + 1 :]], 1)
        log_weight, stride, pull, blur = output @ (hidden @ cues.T).relu()

        weight, place = own * fits**2 * log_weight.clamp(max=20).exp(), owner * batch.bins + number
        repeats = (repeats * KEEP_REPEATS).flatten().index_add(0, place, weight * stands_for**0.5)
        weight = weight * stands_for / (1 + repeats.index_select(0, place))
        repeats = repeats.view(going, -1) * (index > 0)
        slopes = (imaginary * real_sum - real * imaginary_sum) * stride[:, None]
        parts = torch.cat([torch.stack([phase, blur * phase, pull], 1), slopes], 1)
        sums = torch.zeros(going, parts.shape[1]).index_add(0, owner, parts * weight[:, None])
        offset, information = batch.to_offset[:going] @ sums[:, 3:, None], sums[:, :1] + 1e-6
        position = aim + (offset[:, :, 0] + aim * sums[:, 2:3]) / information
        if index:
            totals = totals + torch.cat([information, sums[:, 1:2]], 1)
            mean = mean + (position - mean) * information / totals[:, :1]
        else:
            mean = position
    last = torch.cat([torch.cat([mean, totals], 1), *ended[::-1]])
    blur = (last[:, 4] / last[:, 3]).exp() / last[:, 3] ** BLUR_FALL
    found, true = _lifted(last[:, :3], batch.rank, blur), _lifted(batch.true, batch.rank, 0 * blur)
    return torch.rad2deg(((found - true.detach()).square().sum(1) + 1e-6).sqrt())


def fit(events: list[Event], steps: int) -> tuple[np.ndarray, np.ndarray]:
    rng, _ = np.random.default_rng(0), torch.manual_seed(0)
    events = sorted(events, key=lambda event: len(event.sightings) + 8 * rng.random())
    batches = [Batch(events[start : start + _BATCH]) for start in range(0, len(events), _BATCH)]
    cues = torch.tensor(np.concatenate([event.sightings[-1].cues for event in events]))
    constant = (cues == 1).all(0).float()
    standardise = (torch.eye(len(constant)) - cues.mean(0).outer(constant)).T / (cues.std(0) + 0.1)
    standardise = standardise.T * (1 - constant[:, None]) + constant.diag()
    first = torch.nn.Linear(len(constant), _HIDDEN - 1).weight
    second = torch.zeros(len(_OUTPUT_SCALES), _HIDDEN, requires_grad=True)
    # The last hidden unit is always 1, and carries the outputs' biases.
    biases = torch.tensor(_FIRST_OUTPUTS).outer(torch.eye(_HIDDEN)[-1])

    def weights() -> tuple[Tensor, Tensor]:
        hidden = torch.cat([first @ standardise, constant[None]])
        return hidden, second * torch.tensor(_OUTPUT_SCALES)[:, None] + biases

    optimiser = torch.optim.AdamW([first, second], betas=(0.9, 0.98), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.02, steps, pct_start=0.1, cycle_momentum=False
    )
    for place in rng.permutation(steps):
        errors_deg = replay(batches[place % len(batches)], *weights(), _AIM_JITTER)
        optimiser.zero_grad()
        (_LOST_DEG * torch.tanh(errors_deg / _LOST_DEG)).mean().backward()
        torch.nn.utils.clip_grad_norm_([first, second], 2, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()
    hidden, output = (each.detach() for each in weights())
    errors_deg = torch.cat([replay(batch, hidden, output) for batch in batches])
    log.info("%d sources, mean error %.2f degrees", len(errors_deg), errors_deg.mean())
    return hidden.numpy(), output.numpy()


def _lifted(seen: Tensor, rank: Tensor, blur: Tensor) -> Tensor:
    """Unit vectors, with a fourth part for the height that the array does not see."""
    height = 1 - seen.square().sum(1)
    height = ((height + (height**2 + blur**2 + 1e-10).sqrt()) / 2 + 1e-8).sqrt() * (rank < 3)
    return torch.nn.functional.normalize(torch.cat([seen, height[:, None]], 1))


def _padded(arrays: list[np.ndarray], *shape: int) -> Tensor:
    padded = [np.pad(each, [(0, n) for n in np.subtract(shape, each.shape)]) for each in arrays]
    return torch.tensor(np.array(padded), dtype=torch.float32)
