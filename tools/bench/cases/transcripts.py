"""What whisper-tiny makes of two separated talkers, and of the clips saved during a conversation.

It needs `pip install transformers`, and downloads the model.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.signal import resample_poly

from edge import Listener
from edge.clips.folder import ClipFolder
from edge.demo.sounds import RATE_HZ
from firmware_config.array import Array
from firmware_config.array_file import load_array
from tools.bench import Result
from tools.scenes import Room, Source, render

Transcribe = Callable[[np.ndarray], list[str]]
_ARRAYS = ("respeaker-usb", "respeaker-6", "tau-mic")
_ALARMS = ("siren", "gunshot", "baby_cry", "chainsaw")
_TALK_S, _TURNS, _TURN_S = 12, 4, 6
_ONE_MICROPHONE = Array(positions_m=((0, 0, 0),))


def _whisper() -> Transcribe:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def transcribe(samples: np.ndarray) -> list[str]:
        if not samples.any():
            return []
        samples = samples * (0.7 / np.abs(samples).max())
        features = processor(samples, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        most = 10 + 5 * len(samples) // RATE_HZ  # It can repeat itself without end.
        tokens = model.generate(features, language="en", max_new_tokens=most)
        return re.findall(r"[a-z']+", processor.decode(tokens[0], skip_special_tokens=True).lower())

    return transcribe


def _sound(folder: Path, seconds: float, rng: Generator) -> np.ndarray:
    """Clips end to end, without their long pauses."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < seconds * RATE_HZ:
        paths = sorted(folder.iterdir())
        samples, rate_hz = soundfile.read(paths[rng.integers(len(paths))])
        samples = resample_poly(samples / samples.std(), RATE_HZ, rate_hz)
        parts.append(samples[uniform_filter1d(samples**2, RATE_HZ // 4) > 0.03])
    return np.concatenate(parts)[: int(seconds * RATE_HZ)]


def _array(number: int) -> Array:
    return Array(positions_m=load_array(_ARRAYS[number % len(_ARRAYS)]).positions_m)


def _word_errors(said: list[str], heard: list[str]) -> int:
    """The edit distance, but no more than hearing nothing would give."""
    row = list(range(len(heard) + 1))
    for count, word in enumerate(said, start=1):
        before, row = row, [count]
        for place, other in enumerate(heard):
            row.append(min(row[-1] + 1, before[place + 1] + 1, before[place] + (word != other)))
    return min(row[-1], len(said))


def _two_at_once(sounds: Path, number: int, transcribe: Transcribe) -> Counter[str]:
    rng, array = np.random.default_rng(number), _array(number)
    azimuths = rng.uniform(-180, 180) + np.array([0, rng.uniform(60, 180)])
    talkers = [Source(_sound(sounds / "speech", _TALK_S, rng), 2, each, 10) for each in azimuths]
    audio = render(array.positions_m, talkers, _TALK_S + 3, Room(), number)
    with Listener(array, separate=True) as listener:
        listener.process(audio)
        states = [state for block in listener.tracks() for state in block["tracks"]]
        pieces = listener.audio()
    counts, mixed = Counter[str](), transcribe(audio[:, 0])
    for talker in talkers:
        near = Counter(
            each["id"]
            for each in states
            if abs(((each["azimuth"] or 0) - talker.azimuth_deg + 180) % 360 - 180) < 20
        )
        own = [each.samples for each in pieces if near and each.id == near.most_common(1)[0][0]]
        said, heard = transcribe(talker.samples), transcribe(np.concatenate([np.zeros(1), *own]))
        counts.update(
            words=len(said),
            errors_first_microphone=_word_errors(said, mixed),
            errors_separated=_word_errors(said, heard),
        )
    return counts


def _conversation(sounds: Path, number: int, transcribe: Transcribe) -> dict[str, Counter[str]]:
    rng = np.random.default_rng([1, number])
    azimuths = rng.uniform(-180, 180) + np.array([0, 90])
    turns = [
        Source(_sound(sounds / "speech", _TURN_S, rng), 2 + n * (_TURN_S + 0.3), azimuths[n % 2])
        for n in range(_TURNS)
    ]
    said = transcribe(np.concatenate([each.samples for each in turns]))
    alarms = [(_sound(sounds / name, 3, rng), rng.uniform(0, 20)) for name in _ALARMS]

    def over(apart_deg: float) -> list[Source]:
        return [
            Source(alarm, turn.onset_s + 2, turn.azimuth_deg + apart_deg, gain_db=gain_db)
            for turn, (alarm, gain_db) in zip(turns, alarms, strict=True)
        ]

    counts = {}
    for name, array, sources in (
        ("no_alarms", _array(number), turns),
        ("alarms_elsewhere", _array(number), turns + over(-120)),
        ("alarms_behind_the_talker", _array(number), turns + over(0)),
        ("one_microphone", _ONE_MICROPHONE, turns + over(0)),
        ("nobody_talks", _array(number), over(0)),  # Whisper invents words, and some will match.
    ):
        audio = render(array.positions_m, sources, 30, Room(), number)
        with tempfile.TemporaryDirectory() as folder:
            with Listener(array, clips=ClipFolder(folder)) as listener:
                listener.process(audio)
                listener.flush()
            paths = sorted(Path(folder).glob("*/*.flac"), key=lambda path: path.name)
            clips = [soundfile.read(each)[0] for each in paths]
        heard = [word for each in clips for word in transcribe(each)]
        matches = SequenceMatcher(None, said, heard, autojunk=False).get_matching_blocks()
        counts[name] = Counter(
            words=len(said),
            recovered=sum(each.size for each in matches),
            clips=len(clips),
            silent_clips=sum(not each.any() for each in clips),
        )
    return counts


def run(sounds: Path, pairs: int = 6, conversations: int = 3) -> Result:
    """SOUNDS holds mono clips in speech/, siren/, gunshot/, baby_cry/ and chainsaw/."""
    transcribe = _whisper()
    totals = {"two_at_once": Counter[str]()}
    for number in range(pairs):
        totals["two_at_once"].update(_two_at_once(sounds, number, transcribe))
    for number in range(conversations):
        for name, counts in _conversation(sounds, number, transcribe).items():
            totals.setdefault(name, Counter()).update(counts)
    return {name: dict(counts) for name, counts in totals.items()}
