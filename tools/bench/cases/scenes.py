"""Score the pipeline on a folder of scenes with known answers."""

from collections import defaultdict
from pathlib import Path

from edge import Message
from edge.service.feed import feed
from edge.service.service import Service
from firmware_config.settings import load_settings
from tools.bench import Result
from tools.bench.scene_files import array_path, read_truth, scene_paths
from tools.bench.scoring import Tally


def run(scenes: Path, model: Path | None = None, precision: str = "auto") -> Result:
    """Scores for each kind of scene, for all of them, and named F by class."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for wav in scene_paths(scenes):
        settings = load_settings(
            source=str(wav), array=str(array_path(wav)), model=model, precision=precision
        )
        messages: list[Message] = []
        with Service(settings) as service, service.open() as (source, listener):
            feed(source, listener, messages.append, None)
        for kind in ("all", wav.stem.split("_")[1]):
            tallies[kind].add(read_truth(wav), messages)
    whole = tallies["all"]
    by_class = {
        label: round(2 * whole.named()[label] / (count + whole.found[label]), 2)
        for label, count in sorted(whole.true.items())
    }
    return {kind: each.summary() for kind, each in tallies.items()} | {"by_class": by_class}
