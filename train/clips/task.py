"""Training the causal model: its loss, and a schedule that is stretched over a time budget."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader

from edge.inference.manifest import ModelDescription
from train.clips.batches import Batch, Batches
from train.clips.library import Library
from train.cores import usable_cores
from train.fit import Budget, Task
from train.models.causal import Causal
from train.muon import Muon
from train.run import Example

_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.03
_LABEL_SMOOTHING = 0.03
_CURVE_EXAMPLES = 64


class NamingTask(Task):
    def __init__(
        self,
        network: Causal,
        library: Library,
        held_out: Sequence[Example],
        description: ModelDescription,
        budget_s: float,
        identity: dict[str, Any],
        peak_rate: float,
    ) -> None:
        super().__init__("naming", Budget(budget_s), identity)
        self.network, self._peak_rate = network, peak_rate
        self._library, self._description = library, description
        self._held_out = held_out[:_CURVE_EXAMPLES]

    def train_dataloader(self) -> DataLoader[Batch]:
        # The step count is in the seed, so that a resumed run sees new examples.
        seed = [torch.initial_seed(), self.global_rank, self.global_step]
        on_gpu = self.device.type == "cuda"
        spare_cores = usable_cores() // self.trainer.num_devices - 1
        steps, uses = (3072, 12) if on_gpu else (416, 3 if spare_cores > 0 else 6)
        batches = Batches(self._library, self._description, seed, steps=steps, uses=uses)
        workers = max(1, spare_cores)
        return DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return Muon(self.parameters(), weight_decay=_WEIGHT_DECAY)

    def learning_rate(self, progress: float) -> float:
        schedule = min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
        return self._peak_rate * schedule

    def loss(self, batch: Batch) -> torch.Tensor:
        *inputs, targets, steps = batch
        return _naming_loss(self.network.forward_packed(*inputs), targets, steps)

    @torch.no_grad()
    def validation_loss(self) -> float:
        features, labels, steps = (
            torch.from_numpy(np.array(column)).to(self.device)
            for column in zip(*self._held_out, strict=True)
        )
        logits, _ = self.network.eval()(features, self.network.initial_state(len(labels)))
        self.network.train()
        return _naming_loss(logits, one_hot(labels, logits.shape[-1]).float(), steps).item()


def _naming_loss(logits: torch.Tensor, targets: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
    by_step = targets[:, None].expand_as(logits)
    losses = cross_entropy(
        logits.mT, by_step.mT, reduction="none", label_smoothing=_LABEL_SMOOTHING
    )
    # Each example counts once however long it is, and its first steps count for less.
    heard = torch.arange(1, logits.shape[1] + 1, device=logits.device)
    weights = heard.clamp(max=4) * (heard <= steps[:, None])
    return ((losses * weights).sum(1) / weights.sum(1)).mean()
