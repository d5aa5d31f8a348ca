"""Hand a model and its data to the training of their kind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge.inference.manifest import UNKNOWN
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from train.clips.background import read_background
from train.clips.from_set import cut_libraries
from train.clips.library import read_libraries, with_synthetic
from train.clips.start import SCRATCH, STARTER, read_start
from train.clips.training import RATE_HZ, Job, train_head_alone, train_network
from train.fixed_array.training import train_fixed_array
from train.models import CAUSAL, check_model_name
from train.sets.choose import is_data_set, read_data_set
from train.sets.folders import class_folders
from train.tagger.model import is_wide
from train.tagger.training import train_head

_CAUSAL_MINUTES = 10


def train(
    data: Sequence[Path],
    out: Path,
    *,
    model: str,
    classes: Sequence[str] | None = None,
    array: Array | None = None,
    fold: int = 1,
    changes: Mapping[str, Any] | None = None,
    background: Sequence[Path] = (),
    synthetic: Sequence[Path] = (),
    start: str | None = None,
    keep_classes: bool = False,
    false_per_hour: float = Job.false_per_hour,
    minutes: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Returns the held-out scores, or nothing in all but the first of several processes."""
    check_model_name(model)
    if model != CAUSAL:
        if classes or background or synthetic or keep_classes or start not in (None, SCRATCH):
            raise EdgeError(
                "--classes, --keep-classes, --background, --synthetic and --start are for causal; "
                f"{model} learns from scratch all that its data set holds"
            )
        data_set = read_data_set(data, array, fold)
        return train_fixed_array(
            data_set, out, model=model, changes=changes or {}, minutes=minutes, seed=seed
        )
    if changes:
        raise EdgeError("--set is for the fixed-array models; causal has no settings")
    start, from_set, used_fold = start or STARTER, any(map(is_data_set, data)), None
    wide = start not in (STARTER, SCRATCH) and is_wide(Path(start))
    old = None if wide else read_start(start)
    if not (from_set or classes):
        keep_classes |= all(folder.name == UNKNOWN for folder in class_folders(data))
    if keep_classes and (from_set or start == SCRATCH):
        raise EdgeError(
            "to keep a model's classes, give folders of clips and that model as --start"
        )
    if from_set:
        data_set = read_data_set(data, array, fold)
        training, held_out = cut_libraries(data_set, classes, RATE_HZ)
        used_fold = data_set.fold
    else:
        kept = old.description.classes if old else ()
        training, held_out = read_libraries(data, classes, RATE_HZ, kept if keep_classes else None)
    training = with_synthetic(training, synthetic, RATE_HZ)
    site = read_background(background, RATE_HZ)
    site.add_to(training, held_out)
    if wide:
        return train_head(
            training,
            held_out,
            out,
            start=Path(start),
            keep_classes=keep_classes,
            minutes=minutes,
            seed=seed,
            background=site.held_out_audio,
            false_per_hour=false_per_hour,
        )
    minutes = minutes or _CAUSAL_MINUTES
    job = Job(
        training, held_out, out, old, minutes, seed, used_fold, site.held_out_audio, false_per_hour
    )
    return train_head_alone(job) if keep_classes else train_network(job)
