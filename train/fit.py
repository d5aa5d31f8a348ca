"""The training loop: Lightning, with a budget of time or steps, checkpoints and curves."""

import gc
import hashlib
import logging
import math
import os
import time
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from firmware_config.errors import CheckFailed, EdgeError, refuse_newer
from train.curves import write_curve
from train.hardware import has_fast_bfloat16

log = logging.getLogger(__name__)

_CHECKPOINT_VERSION = 1
_REPORTS = 20
_LONGEST_SILENCE_S = 300


class Budget(NamedTuple):
    """Training ends when either is used up."""

    seconds: float = math.inf
    steps: float = math.inf


class Task(lightning.LightningModule):
    """`identity` holds what must be the same for a checkpoint to be resumed."""

    def __init__(self, stage: str, budget: Budget, identity: dict[str, Any]) -> None:
        super().__init__()
        self.stage, self.budget, self.identity = stage, budget, identity
        self.curve: list[dict[str, float]] = []
        self.spent_s = self._progress = 0.0
        self._last_step_at: float | None = None
        self._losses: list[torch.Tensor] = []

    def loss(self, batch: Any) -> torch.Tensor:
        raise NotImplementedError

    def learning_rate(self, progress: float) -> float:
        raise NotImplementedError

    def validation_loss(self) -> float:
        raise NotImplementedError

    def stops_early(self, finishing: bool) -> bool:
        return False

    def training_step(self, batch: Any) -> torch.Tensor:
        loss = self.loss(batch)
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        now, agree = time.monotonic(), self.trainer.strategy.broadcast
        # Every process follows the first one's clock, or some would wait for ever for the others.
        self.spent_s = agree(self.spent_s + now - (self._last_step_at or now))
        self._last_step_at, before = now, self._progress
        progress = max(self.spent_s / self.budget.seconds, self.global_step / self.budget.steps)
        self._progress = progress
        stop = agree(self.stops_early(progress >= 1)) or progress >= 1
        silence_s = self.spent_s - (self.curve[-1]["minutes"] * 60 if self.curve else 0)
        due = int(progress * _REPORTS) > int(before * _REPORTS) or silence_s > _LONGEST_SILENCE_S
        if self._losses and (due or stop):
            self._report()
        if stop:
            self.trainer.should_stop = True
            return -1
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.learning_rate(progress)
        return None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["edge_seld"] = self.identity | {
            "format_version": _CHECKPOINT_VERSION,
            "spent_s": self.spent_s,
            "curve": self.curve,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["edge_seld"]
        self.spent_s, self.curve = saved["spent_s"], saved.get("curve", [])
        limit = f" of {self.budget.seconds / 60:.1f}" * math.isfinite(self.budget.seconds)
        log.info("%s: Resuming after %.1f%s minutes", self.stage, self.spent_s / 60, limit)

    def _report(self) -> None:
        loss = torch.stack(self._losses).mean().item()
        self._losses.clear()
        if not math.isfinite(loss):
            raise CheckFailed("training diverged; start again with a new --out and --seed")
        held_out, minutes = self.validation_loss(), self.spent_s / 60
        self.curve.append(
            {"step": self.global_step, "minutes": minutes, "loss": loss, "held_out": held_out}
        )
        if self.trainer.is_global_zero:
            done = min(self._progress, 1)
            log.info(
                "%s %3d%%  step %d  loss %.3f  held out %.3f  %.1f minutes left",
                *(self.stage, done * 100, self.global_step, loss, held_out),
                minutes / done - minutes,
            )
            write_curve(Path(self.trainer.default_root_dir), self.stage, self.curve)


def digest(value: object) -> str:
    """For an identity, in place of something too long to keep."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def is_first_process() -> bool:
    """torchrun numbers the processes of one run, and only the first writes its results."""
    return int(os.environ.get("RANK", 0)) == 0


def fit(
    task: Task, checkpoint: Path, *, clip_norm: float | None = None, mixed: bool | None = False
) -> None:
    """Train in place, going on from `checkpoint` if it exists. `mixed=None` is for a GPU only."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")  # Advice that does not fit this loop.
    saver = ModelCheckpoint(
        checkpoint.parent,
        checkpoint.stem,
        train_time_interval=timedelta(seconds=min(30, task.budget.seconds / 4)),
        enable_version_counter=False,
    )
    devices, on_gpu = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.is_available()
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if on_gpu and devices > torch.cuda.device_count():
        raise EdgeError(f"{devices} processes need a GPU each; lower torchrun's --nproc-per-node")
    half: Any = "16-mixed" if on_gpu and not has_fast_bfloat16("cuda") else "bf16-mixed"
    trainer = lightning.Trainer(
        default_root_dir=checkpoint.parent,
        strategy="ddp" if processes > 1 else "auto",
        devices=devices,
        num_nodes=processes // devices,
        use_distributed_sampler=False,
        precision=half if (on_gpu if mixed is None else mixed) else "32-true",
        max_epochs=-1,
        gradient_clip_val=clip_norm,
        callbacks=[saver],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    # A clip's decoder has threads. A forked worker that collected one would wait for them for ever.
    gc.collect()
    trainer.fit(task, ckpt_path=checkpoint if checkpoint.exists() else None)
    trainer.save_checkpoint(checkpoint)
    task.cpu()


def check_resumable(checkpoint: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the checkpoint's own identity, if there is a checkpoint."""
    if not checkpoint.exists():
        return None
    try:
        saved = torch.load(checkpoint, "cpu", weights_only=True)["edge_seld"]
        refuse_newer(saved["format_version"], _CHECKPOINT_VERSION)
    except Exception as error:  # Unpickling can fail in any way.
        raise EdgeError(
            f"{checkpoint}: cannot be resumed ({str(error).partition('.')[0]}); choose a new --out"
        ) from error
    for key, value in identity.items():
        if saved.get(key, value) != value:
            raise EdgeError(
                f"{checkpoint}: is a run with other {key} ({saved[key]}); choose a new --out"
            )
    return saved
