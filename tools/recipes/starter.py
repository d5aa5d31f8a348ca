"""Train the starter on the corpus: from scratch with YAMNet as teacher, then on hard negatives."""

from pathlib import Path

from train.clips.examples import Teacher
from train.clips.library import Library
from train.clips.start import read_start
from train.clips.task import Distillation
from train.clips.training import Job, train_network
from train.tagger.download import yamnet_file
from train.tagger.yamnet import Yamnet

_EMBEDDING_SIZE = 1024


def train_stage(
    libraries: tuple[Library, Library],
    out: Path,
    start: Path | None,
    minutes: float,
    backbone: Path | None,
) -> dict:
    """A stage that goes on from `start` draws more often what that run takes for an alarm."""
    file, (training, held_out) = yamnet_file(backbone), libraries

    def open_teacher() -> Teacher:
        yamnet = Yamnet(file, "int8")
        return lambda windows: yamnet(windows)[0]

    old = start and read_start(str(start))
    job = Job(training, held_out, out, old, minutes, seed=int(bool(start)))
    return train_network(job, Distillation(open_teacher, _EMBEDDING_SIZE))
