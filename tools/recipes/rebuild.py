"""Rebuild the shipped starter and the wide model's head from the public sources."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.commands.command_line import run_command
from edge.inference.bundle import STARTER
from tools.recipes.corpus import build_corpus
from tools.recipes.starter import export_starter, second_stage, train_stage
from tools.recipes.starter_library import read_corpus
from tools.recipes.wide import build_head
from train.clips.training import Job
from train.tagger.download import yamnet_file

_FIRST_STAGE_SHARE = 0.27  # More finds truer hard negatives, and leaves less time to learn them.


def rebuild(
    clones: Annotated[Path, Argument(help="Where the repositories are, or are cloned to.")],
    work: Annotated[Path, Argument(help="For the corpus and the runs. What is there is resumed.")],
    clips: Annotated[
        list[Path] | None,
        Option(exists=True, help="Class folders from DCASE 2016, SESA or LibriSpeech. Repeatable."),
    ] = None,
    backbone: Annotated[Path | None, Option(help="A copy of YAMNet's file.")] = None,
    minutes: Annotated[float, Option(min=0.1, help="The starter's training time.")] = 115,
) -> None:
    """Write edge/starter and train/tagger/shipped in this checkout."""
    corpus, teacher = work / "corpus", yamnet_file(backbone)
    if not corpus.exists():
        shutil.rmtree(draft := work / "corpus-draft", ignore_errors=True)
        build_corpus(clones, draft, clips, backbone)
        draft.rename(corpus)
    training, held_out = (read_corpus(corpus, split) for split in ("train", "held_out"))
    first = Job(training, held_out, work / "first", None, minutes * _FIRST_STAGE_SHARE)
    train_stage(first, teacher)
    second = second_stage(first, work / "second", minutes - first.minutes)
    train_stage(second, teacher)
    export_starter(second.out, held_out, STARTER)
    shutil.copy(corpus / "credits.csv", STARTER)
    build_head(corpus, backbone)


if __name__ == "__main__":
    run_command(rebuild)
