"""Train the starter on the corpus, with YAMNet as its teacher, and then on its own mistakes."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from edge.events.message import ALARMS
from edge.inference.onnx_backend import OnnxBackend
from edge.localize.tracker import MOST_SOURCES
from export.bundle import export_bundle
from export.graph import step_graph
from tools.recipes.starter_library import by_source, is_unlike_a_class
from tools.recipes.starter_thresholds import starter_thresholds
from train.clips.examples import Teacher
from train.clips.hard_negatives import hard_negatives
from train.clips.library import Library
from train.clips.start import read_start
from train.clips.task import Distillation
from train.clips.training import Job, train_network
from train.run import load_run
from train.tagger.yamnet import Yamnet

_EMBEDDING_SIZE = 1024


def train_stage(job: Job, yamnet_file: bytes) -> None:
    def open_teacher() -> Teacher:
        yamnet = Yamnet(yamnet_file, "int8")
        return lambda windows: yamnet(windows)[0]

    train_network(job, Distillation(open_teacher, _EMBEDDING_SIZE))


def second_stage(first: Job, out: Path, minutes: float) -> Job:
    """Go on from the `first` run, with more of whatever it takes for an alarm.

    Some classes have so few clips that none can be spared, so it learns the held-out ones too.
    Held-out sounds of no class stay apart, to set the thresholds.
    """
    run, training = load_run(first.out), first.training
    unnamed = chain(*training.folders[-1], *training.synthetic[len(training.classes)])
    others = list(filter(is_unlike_a_class, unnamed))
    hard = hard_negatives(run.network, run.description, others, ALARMS)
    pairs = zip(training.folders[:-1], first.held_out.folders, strict=False)
    folders = [*(by_source([*chain(*own, *held)]) for own, held in pairs), training.folders[-1]]
    training = replace(training, folders=folders, hard_negatives=hard)
    return Job(training, first.held_out, out, read_start(str(first.out)), minutes, seed=1)


def export_starter(folder: Path, held_out: Library, out: Path) -> None:
    """Give the run in `folder` its thresholds, and export it."""
    run = load_run(folder)
    graph = step_graph(run.network, run.description).SerializeToString()
    open_backend = partial(OnnxBackend, graph, "fp32", MOST_SOURCES)
    thresholds = starter_thresholds(run.description, open_backend, held_out)
    replace(run, description=run.description.with_thresholds(thresholds)).save(folder)
    export_bundle(folder, out)
