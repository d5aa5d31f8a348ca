"""Rebuild the wide model's shipped head and thresholds, for the starter that is in the package."""

from pathlib import Path

from edge.events.message import ALARMS
from tools.recipes.starter_library import CLASSES, read_corpus
from tools.recipes.starter_thresholds import alarm_thresholds, ambiences, everyday_sounds
from tools.recipes.wide_classes import BRIEF, LABELS
from tools.recipes.wide_head import fit_head
from tools.recipes.wide_windows import corpus_windows
from train.clips.thresholds import false_alarms
from train.tagger.download import yamnet_file
from train.tagger.head import Head
from train.tagger.model import CHOICES_NAME, HEAD_NAME, SHIPPED, Choices, WideModel
from train.tagger.yamnet import Yamnet

_THRESHOLD = 0.2  # For all but alarms. Lower names more sounds, and more of them wrongly.
_LEAST_ALARM_THRESHOLD = 0.5
# False alarms an hour, of all kinds: amid ambience and music, and amid everyday sounds.
_BUDGETS = (0.9, 18.0)
_STREAMING_WEIGHT, _ALARM_STREAMING_WEIGHT = 0.7, 0.5  # More trusts the starter more.
_SMOOTHING = 0.5  # More ignores more flukes, and names a sound later.


def build_head(corpus: Path, backbone: Path | None) -> None:
    yamnet = Yamnet(yamnet_file(backbone), "int8")
    head = fit_head(*corpus_windows(corpus, yamnet), yamnet)
    (SHIPPED / HEAD_NAME).write_bytes(head.to_bytes())
    set_thresholds(corpus, backbone)


def first_choices() -> Choices:
    """All but the alarms' own thresholds."""
    return Choices(
        thresholds={
            name: _LEAST_ALARM_THRESHOLD if name in ALARMS else _THRESHOLD for name in LABELS
        },
        streaming_weights={
            name: _ALARM_STREAMING_WEIGHT if name in ALARMS else _STREAMING_WEIGHT
            for name in CLASSES
        },
        smoothing={name: _SMOOTHING for name in LABELS if name not in BRIEF.split()},
    )


def set_thresholds(corpus: Path, backbone: Path | None) -> None:
    """On held-out sound, in the real pipeline. This is all that a new starter calls for."""
    choices, head = first_choices(), Head.from_bytes((SHIPPED / HEAD_NAME).read_bytes())
    model = WideModel.on_starter(head, choices, yamnet_file(backbone))
    held_out = read_corpus(corpus, "held_out")
    found = [
        false_alarms(model.description, model.open_backend, sounds(held_out), held_out.rooms)
        for sounds in (ambiences, everyday_sounds)
    ]
    choices.thresholds |= alarm_thresholds(found, _BUDGETS, _LEAST_ALARM_THRESHOLD)
    (SHIPPED / CHOICES_NAME).write_text(choices.model_dump_json(indent=1) + "\n")
