"""One stage of a fixed-array model's training."""

import logging
import math
import os
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch.utils.data import DataLoader

from firmware_config.errors import EdgeError
from train.fit import Budget, Task
from train.fixed_array.segments import Batch, Batches, Segments, stacked
from train.models.fixed_array import FixedArrayNetwork
from train.muon import Muon

log = logging.getLogger(__name__)

_DECAY, _DECAY_STEPS = 0.9, 2000
_COOL_DOWN_SHARE = 0.4
_WARM_UP_STEPS = 30  # Muon's first steps are of full size, however little the gradient tells.
_WEIGHT_DECAY = 0.1  # Muon's. More forgets the training clips sooner, and fits less.
_CURVE_SEGMENTS = 48
_VALIDATION_BATCH = 8
_MOST_WORKERS = 8


class Stage(Task):
    def __init__(
        self,
        name: str,
        network: FixedArrayNetwork,
        training: Segments,
        validation: Segments,
        budget_s: float,
        identity: dict[str, Any],
    ) -> None:
        self._recipe = recipe = network.recipe
        self._epoch_steps = math.ceil(len(training) / recipe.batch)
        steps = (recipe.epochs or math.inf) * self._epoch_steps
        super().__init__(name, Budget(budget_s, steps), identity)
        self.branch = network.branches[name]
        self.branch.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._loss, self._training, self._validation = network.loss, training, validation
        self._cools_down = math.isfinite(budget_s) if recipe.cool_down is None else recipe.cool_down
        self._best: dict[str, Any] = {"loss": math.inf, "step": 0, "weights": None}

    def train_dataloader(self) -> DataLoader[Batch]:
        processes = self.trainer.world_size
        if self._recipe.batch < processes:
            raise EdgeError(f"--set: batch must be at least {processes}, one for each process")
        share = slice(self.global_rank, None, processes)
        batches = Batches(
            self._training, self._recipe, torch.initial_seed(), self.global_step, share
        )
        on_gpu = self.device.type == "cuda"
        # On a CPU, reading takes little beside the network, which needs every core.
        workers = min(_MOST_WORKERS, (os.cpu_count() or 1) - 1) * on_gpu
        return DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self._recipe.optimiser == "muon":
            return Muon(self.parameters(), weight_decay=_WEIGHT_DECAY)
        return torch.optim.Adam(self.parameters(), fused=True)

    def learning_rate(self, progress: float) -> float:
        recipe, rate = self._recipe, self._recipe.learning_rate
        if self.stage == "events":
            rate *= recipe.events_rate_factor
        if recipe.optimiser == "muon":
            rate *= min(1, (self.global_step + 1) / _WARM_UP_STEPS)
        if recipe.decay_after is not None:
            rate *= _DECAY ** max(0, (self.global_step - recipe.decay_after) // _DECAY_STEPS)
        return rate * min(1, (1 - progress) / _COOL_DOWN_SHARE) if self._cools_down else rate

    def loss(self, batch: Batch) -> torch.Tensor:
        features, targets = batch
        return self._loss(self.stage, self.branch(features), targets)

    def validation_loss(self) -> float:
        return self._mean_loss(self._validation.spread(_CURVE_SEGMENTS))

    def stops_early(self, finishing: bool) -> bool:
        """Look at the whole validation split after each epoch, and remember the best weights."""
        patience, step = self._recipe.patience, self.global_step
        if not patience or not step or (step % self._epoch_steps and not finishing):
            return False
        loss = self._mean_loss(range(len(self._validation)))
        if loss < self._best["loss"]:
            self._best = {"loss": loss, "step": step, "weights": deepcopy(self.branch.state_dict())}
        if step - self._best["step"] < patience * self._epoch_steps:
            return False
        log.info("No better in %d epochs; keeping step %d", patience, self._best["step"])
        return True

    def keep_best(self) -> None:
        if self._best["weights"]:
            self.branch.load_state_dict(self._best["weights"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["best"] = self._best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._best = checkpoint["best"]

    @torch.no_grad()
    def _mean_loss(self, indices: Sequence[int]) -> float:
        self.branch.eval()
        losses = []
        for start in range(0, len(indices), _VALIDATION_BATCH):
            chosen = indices[start : start + _VALIDATION_BATCH]
            features, targets = stacked([self._validation[index] for index in chosen])
            losses.append(self.loss((features.to(self.device), targets.to(self.device))))
        self.branch.train()
        return torch.stack(losses).mean().item()
