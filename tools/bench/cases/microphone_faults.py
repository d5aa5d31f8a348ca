"""Break one microphone in each scene, and measure what it costs."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from edge import Listener, Message
from firmware_config.array import Array
from firmware_config.array_file import load_array
from tools.bench import Result
from tools.bench.scene_files import array_path, read_truth, scene_paths
from tools.bench.scoring import Tally

_LOOK_S = 0.256


def _background(channel: np.ndarray) -> float:
    return float(np.percentile(channel[: len(channel) // 1024 * 1024].reshape(-1, 1024).std(1), 10))


# From a healthy channel and white noise of unit RMS, to the broken channel.
FAULTS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "zeros": lambda channel, noise: 0 * channel,
    "faint hiss": lambda channel, noise: noise * 2.0**-15,
    "noise at the background's level": lambda channel, noise: noise * _background(channel),
    "noise at the channel's level": lambda channel, noise: noise * channel.std(),
    "noise 20 dB above it": lambda channel, noise: noise * channel.std() * 10,
    "noise added": lambda channel, noise: channel + noise * channel.std(),
    "30 dB too much gain": lambda channel, noise: (channel * 31.6).clip(-1, 1),
}


class Heard(NamedTuple):
    messages: list[Message]
    first_blamed_s: dict[int, float]  # By channel.


def hear(array: Array, audio: np.ndarray, rate_hz: int) -> Heard:
    heard, step = Heard([], {}), round(_LOOK_S * rate_hz)
    with Listener(array, backend="onnxruntime", sample_rate_hz=rate_hz) as listener:
        for start in range(0, len(audio), step):
            heard.messages.extend(listener.process(audio[start : start + step]))
            for each in listener.health().microphones:
                if each.state != "ok":
                    heard.first_blamed_s.setdefault(each.channel, (start + step) / rate_hz)
        heard.messages.extend(listener.flush())
    return heard


def run(scenes: Path, microphones: int = 6, most_scenes: int = 24, seed: int = 0) -> Result:
    """In every other scene the fault is there from the start; in the rest it begins at random."""
    rng = np.random.default_rng(seed)
    tallies: dict[str, Tally] = defaultdict(Tally)
    delays_s: dict[str, list[float]] = defaultdict(list)
    wrongly_blamed: dict[str, int] = defaultdict(int)
    arrays = {wav: load_array(array_path(wav)) for wav in scene_paths(scenes)}
    chosen = [wav for wav, array in arrays.items() if array.microphones == microphones]
    for number, wav in enumerate(chosen[:most_scenes]):
        healthy, rate_hz = soundfile.read(wav)
        array, truth = arrays[wav], read_truth(wav)
        channel = int(rng.choice(array.channel_map))
        start = int(rng.integers(len(healthy) // 2)) * (number % 2)
        noise = rng.standard_normal(len(healthy))
        for name, fault in {"healthy": None, **FAULTS}.items():
            audio = healthy.copy()
            if fault:
                audio[start:, channel] = fault(healthy[:, channel], noise)[start:]
            messages, blamed_s = hear(array, audio, rate_hz)
            tallies[name].add(truth, messages)
            if fault:
                delays_s[name].append(blamed_s.pop(channel, np.inf) - start / rate_hz)
            wrongly_blamed[name] += len(blamed_s)
    result = {}
    for name, tally in tallies.items():
        summary = tally.summary()
        row = {key: summary.get(key) for key in ("events", "f_located", "mean_error_deg")}
        row["wrongly_blamed"] = wrongly_blamed[name]
        if reported := [each for each in delays_s[name] if each < np.inf]:
            row["longest_delay_s"] = round(max(reported), 2)
        result[name] = row | {"unreported": delays_s[name].count(np.inf)}
    return result
