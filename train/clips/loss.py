"""The loss of a multi-label network: on each step's activity, and on each example's peak."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from edge.classify.posterior_smoothing import KEEP
from edge.events.message import ALARMS
from train.clips.batches import Batch

_LEAST_TARGET, _MOST_TARGET = 0.0003, 0.99  # Labels are sometimes wrong.
_PEAK_WEIGHT = 0.4  # More tells sounds apart better, and follows their course less well.
_FALSE_ALARM_WEIGHT = 3.0  # Against a missed one, so that learning dwells near the threshold.
_LEAST_STEPS = 4  # A class that is heard for fewer need not peak.


def activity_loss(logits: Tensor, batch: Batch, classes: Sequence[str]) -> Tensor:
    """Summed over the outputs, for the mean step and the mean example."""
    targets = batch.active.clamp(_LEAST_TARGET, _MOST_TARGET)
    stepwise = binary_cross_entropy_with_logits(logits, targets, batch.weights) * logits.shape[-1]
    return stepwise + _PEAK_WEIGHT * _peak_loss(logits, batch, classes)


def _peak_loss(logits: Tensor, batch: Batch, classes: Sequence[str]) -> Tensor:
    """An event is named by the peak of its smoothed activity, however few steps that lasts."""

    def by_example(rows: Tensor) -> Tensor:
        grid = rows.new_zeros(*batch.used.shape, len(classes))
        return grid.index_put((batch.used,), rows[:, :-1])

    steps = torch.arange(batch.used.shape[1], device=logits.device)
    smoothing = ((1 - KEEP) * KEEP ** (steps[:, None] - steps).abs()).tril()
    with torch.autocast(logits.device.type, enabled=False):
        peaks = (smoothing @ by_example(logits.sigmoid())).amax(dim=1)
    is_absent = ~by_example(batch.active).any(dim=1)
    is_present = by_example(batch.active * (batch.weights > 0)).sum(dim=1) >= _LEAST_STEPS
    cost = logits.new_tensor([_FALSE_ALARM_WEIGHT if name in ALARMS else 1 for name in classes])
    missed, false = (-(each + _LEAST_TARGET).log() for each in (peaks, 1 - peaks))
    return (missed * is_present + false * is_absent * cost).sum(dim=1).mean()
