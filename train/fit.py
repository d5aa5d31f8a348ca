"""The training loop: Lightning, with a schedule that is stretched over a time budget."""

import logging
import math
import os
import time
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from edge.inference.manifest import ModelDescription
from firmware_config.errors import CheckFailed, EdgeError, refuse_newer
from train.clips.batches import Batch, Batches
from train.clips.library import Library
from train.models import Causal
from train.run import CHECKPOINT_NAME

log = logging.getLogger(__name__)

_CHECKPOINT_VERSION = 1
_PEAK_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.03
_LABEL_SMOOTHING = 0.03
_REPORTS = 20


class _Task(lightning.LightningModule):
    def __init__(
        self, network: Causal, library: Library, description: ModelDescription, budget_s: float
    ) -> None:
        super().__init__()
        self.network = network
        self._library, self._description, self._budget_s = library, description, budget_s
        self._spent_s = 0.0
        self._last_step_at: float | None = None
        self._losses: list[torch.Tensor] = []

    def train_dataloader(self) -> DataLoader[Batch]:
        # The step count is in the seed, so that a resumed run sees new examples.
        seed = [torch.initial_seed(), self.global_rank, self.global_step]
        on_gpu = self.device.type == "cuda"
        batches = Batches(self._library, self._description, seed, steps=1280 if on_gpu else 416)
        workers = max(1, (os.cpu_count() or 1) - 1)
        return DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), weight_decay=_WEIGHT_DECAY)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> int | None:
        now, before = time.monotonic(), self._spent_s / self._budget_s
        self._spent_s += now - (self._last_step_at or now)
        self._last_step_at = now
        progress = self._spent_s / self._budget_s
        if self._losses and int(progress * _REPORTS) > int(before * _REPORTS):
            loss = torch.stack(self._losses).mean().item()
            if not math.isfinite(loss):
                raise CheckFailed("training diverged; start again with a new --out and --seed")
            log.info("%3d%%  step %d  loss %.3f", min(progress, 1) * 100, self.global_step, loss)
            self._losses.clear()
        if progress >= 1:
            self.trainer.should_stop = True
            return -1
        schedule = min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = _PEAK_LEARNING_RATE * schedule
        return None

    def training_step(self, batch: Batch) -> torch.Tensor:
        features, places, labels, steps = batch
        logits = self.network.forward_packed(features, places)
        targets = labels[:, None].expand(-1, logits.shape[1])
        losses = cross_entropy(
            logits.transpose(1, 2), targets, reduction="none", label_smoothing=_LABEL_SMOOTHING
        )
        # Each example counts once however long it is, and its first steps count for less.
        heard = torch.arange(1, logits.shape[1] + 1, device=self.device)
        weights = heard.clamp(max=4) * (heard <= steps[:, None])
        loss = ((losses * weights).sum(1) / weights.sum(1)).mean()
        self._losses.append(loss.detach())
        return loss

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["edge_seld"] = {
            "format_version": _CHECKPOINT_VERSION,
            "classes": list(self._description.classes),
            "spent_s": self._spent_s,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._spent_s = checkpoint["edge_seld"]["spent_s"]
        log.info("Resuming after %.1f of %.1f minutes", self._spent_s / 60, self._budget_s / 60)


def _check_resumable(checkpoint: Path, description: ModelDescription) -> None:
    try:
        saved = torch.load(checkpoint, "cpu", weights_only=True)["edge_seld"]
        refuse_newer(saved["format_version"], _CHECKPOINT_VERSION)
    except Exception as error:  # Unpickling can fail in any way.
        raise EdgeError(
            f"{checkpoint}: cannot be resumed ({str(error).partition('.')[0]}); choose a new --out"
        ) from error
    if saved["classes"] != list(description.classes):
        raise EdgeError(
            f"{checkpoint}: is a run for other classes ({', '.join(saved['classes'])}); "
            "choose a new --out"
        )


def fit(
    network: Causal, library: Library, description: ModelDescription, out: Path, budget_s: float
) -> None:
    """Train in place, going on from the checkpoint in `out` if there is one."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")  # Advice that does not fit this loop.
    torch.set_num_threads(1 if (os.cpu_count() or 1) <= 2 else torch.get_num_threads())
    checkpoint = out / CHECKPOINT_NAME
    if checkpoint.exists():
        _check_resumable(checkpoint, description)
    saver = ModelCheckpoint(
        out,
        checkpoint.stem,
        train_time_interval=timedelta(seconds=min(30, budget_s / 4)),
        enable_version_counter=False,
    )
    trainer = lightning.Trainer(
        default_root_dir=out,
        devices=1,
        max_epochs=-1,
        gradient_clip_val=2.0,
        callbacks=[saver],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    task = _Task(network, library, description, budget_s)
    trainer.fit(task, ckpt_path=checkpoint if checkpoint.exists() else None)
    trainer.save_checkpoint(checkpoint)
    network.cpu()
