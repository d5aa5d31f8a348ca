"""Check labels against what YAMNet hears, where a file's name is not enough."""

from collections.abc import Callable
from functools import cache

import numpy as np

from edge.classify.tagger_features import WINDOW_SAMPLES
from train.tagger.yamnet import Yamnet

# Gives each of YAMNet's classes its score in each window of a sound.
Tagger = Callable[[np.ndarray], dict[str, np.ndarray]]

TAGS = {
    "speech": ["Speech", "Child speech, kid speaking", "Conversation"],
    "dog": ["Dog", "Bark", "Bow-wow", "Yip"],
    "baby_cry": ["Baby cry, infant cry", "Crying, sobbing"],
    "siren": ["Siren", "Civil defense siren", "Police car (siren)", "Ambulance (siren)"],
    "gunshot": ["Gunshot, gunfire", "Machine gun", "Fusillade", "Cap gun"],
    "chainsaw": ["Chainsaw"],
    "rooster": ["Crowing, cock-a-doodle-doo"],
    "knock": ["Knock"],
    "doorslam": ["Slam", "Door"],
    "cough": ["Cough"],
    "laughter": ["Laughter", "Giggle", "Belly laugh"],
    "phone": ["Telephone bell ringing", "Ringtone"],
    "glass_break": ["Shatter", "Breaking"],
    "smoke_alarm": ["Smoke detector, smoke alarm", "Fire alarm"],
    "scream": ["Screaming", "Yell", "Shout"],
}
# YAMNet's shots and knocks in rain or footsteps are wrong, and just what training needs.
_STRAY = ["dog", "baby_cry", "siren", "rooster", "cough", "laughter", "phone", "scream"]
_CONFIRMED = 0.2  # Higher loses hard examples, and lower admits wrong ones.
_ABSENT = 0.01  # Higher lets faint examples of a class pass for something else.
_HEARD = 0.6  # Higher admits stray sounds, and lower loses hard negatives.


def yamnet_tagger(file: bytes) -> Tagger:
    @cache
    def network() -> Yamnet:  # Each worker makes its own, as a session does not survive a fork.
        return Yamnet(file, "int8")

    def tag(sound: np.ndarray) -> dict[str, np.ndarray]:
        sound = np.pad(sound, (0, max(WINDOW_SAMPLES - len(sound), 0)))
        count = -(-len(sound) // WINDOW_SAMPLES)
        starts = np.linspace(0, len(sound) - WINDOW_SAMPLES, count).astype(int)
        _, scores = network()(sound[start : start + WINDOW_SAMPLES] for start in starts)
        return dict(zip(network().labels, scores.T, strict=True))

    return tag


def screened(label: str, sound: np.ndarray, tagger: Tagger) -> str | None:
    """The label that the sound keeps, if any.

    A guess at a class must be heard, and if it is surely absent, a label after the `?` is
    given. A guess at anything else, and ambience, must hold no class, except that ambience with
    talk in it is kept apart.
    """
    kind, guess, otherwise = label.partition("?")
    if not guess and kind != "ambience":
        return label
    scores = tagger(sound)
    peaks = {name: max(scores[tag].max() for tag in tags) for name, tags in TAGS.items()}
    if kind in peaks:
        if otherwise and peaks[kind] < _ABSENT:
            return otherwise
        return kind if peaks[kind] >= _CONFIRMED else None
    if any(peaks[name] >= _HEARD for name in (_STRAY if kind == "ambience" else peaks)):
        return None
    return "ambience_voices" if peaks["speech"] >= _HEARD else kind
