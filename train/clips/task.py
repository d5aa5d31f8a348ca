"""Training the causal model: its loss, and a schedule that is stretched over a time budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import DataLoader

from edge.inference.manifest import ModelDescription
from train.clips.batches import Batch, Batches, Reuse
from train.clips.examples import Teacher
from train.clips.library import Library
from train.clips.loss import activity_loss
from train.cores import usable_cores
from train.fit import Budget, Task
from train.models.causal import Causal
from train.muon import Muon

_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE, _DECAY_SHARE = 0.03, 0.8
_CARRIED_SHARE = 0.25  # Of examples, which go on from another's memory, as on a long track.
_TEACHER_WEIGHT = 2.0  # More generalises further from few clips, and fits the classes less.
_STUDENT_UNITS = 256
_REPLAYED_OF_A_BATCH = 24  # Fewer give more varied rows, from older weights.


@dataclass(frozen=True)
class Distillation:
    open_teacher: Callable[[], Teacher]  # Called in each process that renders.
    embedding_size: int


class ActivityTask(Task):
    def __init__(
        self,
        network: Causal,
        library: Library,
        held_out: Sequence[Batch],
        description: ModelDescription,
        budget_s: float,
        identity: dict[str, Any],
        peak_rate: float,
        distillation: Distillation | None = None,
    ) -> None:
        super().__init__("naming", Budget(budget_s), identity)
        self.network, self._peak_rate, self._distillation = network, peak_rate, distillation
        self._library, self._description, self._held_out = library, description, held_out
        self._memories: Tensor | None = None
        if distillation:
            self.student = nn.Sequential(
                nn.Linear(network.gru.hidden_size, _STUDENT_UNITS),
                nn.ReLU(),
                nn.Linear(_STUDENT_UNITS, distillation.embedding_size),
            )

    def train_dataloader(self) -> DataLoader[Batch]:
        # The step count is in the seed, so that a resumed run sees new examples.
        seed = [torch.initial_seed(), self.global_rank, self.global_step]
        on_gpu = self.device.type == "cuda"
        workers = max(1, usable_cores() // self.trainer.num_devices - 1)
        # A few clips are soon learnt, and gain more from many small batches.
        steps, reuse = (1024, Reuse(11, 50000)) if self._distillation else (448, Reuse(6, 12000))
        batches = Batches(
            self._library,
            self._description,
            seed,
            steps=3072 if on_gpu else steps,
            reuse=Reuse(12, 12000) if on_gpu else reuse,
            open_teacher=self._distillation.open_teacher if self._distillation else None,
        )
        return DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return Muon(self.parameters(), weight_decay=_WEIGHT_DECAY)

    def learning_rate(self, progress: float) -> float:
        return self._peak_rate * min(progress / _WARM_UP_SHARE, 1, (1 - progress) / _DECAY_SHARE)

    def loss(self, batch: Batch) -> Tensor:
        states = gru_outputs(self.network, batch, self._carried(len(batch.places)))
        self._memories = states.detach()[batch.used.sum(1).cumsum(0) - 1]
        if len(self.network.replay):
            rows = torch.arange(_REPLAYED_OF_A_BATCH) + self.global_step * _REPLAYED_OF_A_BATCH
            self.network.keep_for_replay(states, rows % len(self.network.replay))
        loss = self._class_loss(states, batch)
        if self._distillation:
            taught = batch.embeddings.float()
            taught = (taught - taught.mean(0)) / (taught.std(0) + 0.3 * taught.std())
            predicted = self.student(states[batch.taught_steps]).float()
            loss = loss + _TEACHER_WEIGHT * mse_loss(predicted, taught)
        return loss

    @torch.no_grad()
    def validation_loss(self) -> float:
        self.network.eval()
        batches = [Batch(*(part.to(self.device) for part in each)) for each in self._held_out]
        losses = [self._class_loss(gru_outputs(self.network, each), each) for each in batches]
        self.network.train()
        return torch.stack(losses).mean().item()

    def _carried(self, examples: int) -> Tensor | None:
        if self._memories is None or not self.network.multi_label:
            return None
        memories = self._memories[torch.randint(len(self._memories), (examples,))]
        return memories * (torch.rand(examples, 1, device=self.device) < _CARRIED_SHARE)

    def _class_loss(self, states: Tensor, batch: Batch) -> Tensor:
        logits = self.network.head(states).float()
        if self.network.multi_label:
            return activity_loss(logits, batch, self._description.classes)
        return cross_entropy(logits, batch.active / batch.active.sum(1, keepdim=True).clamp(min=1))


def gru_outputs(network: Causal, batch: Batch, memory: Tensor | None = None) -> Tensor:
    """(steps that are heard, units)"""
    return network.embed_packed(batch.features, batch.heard, batch.places, memory)[batch.used]
