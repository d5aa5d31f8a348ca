"""Accuracy on what scene folders lack: a ring, moving sources, unfamiliar sounds, steady noise."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from edge import Listener, Message
from edge.demo.sounds import RATE_HZ
from edge.events.message import ALARMS
from edge.inference.bundle import load_bundle
from edge.inference.manifest import UNKNOWN
from firmware_config.array import Array
from firmware_config.array_file import load_array
from tools.bench import Result
from tools.bench.scoring import by_event, error_deg
from tools.recipes.localiser_sounds import clips_by_class, stretch
from tools.scenes import Room, Source, diffuse_noise, render
from train.sets.clip import Clip
from train.sets.folders import read_folder

_RING, _SQUARE, _TETRA = (
    Array(positions_m=load_array(name).positions_m)
    for name in ("respeaker-6", "respeaker-usb", "tau-mic")
)


class Trials:
    def __init__(self, model: Path | None, seed: int) -> None:
        self._model, self._rng = model, np.random.default_rng(seed)

    def ring(self, clips: list[list[Clip]], count: int = 200) -> dict[str, float]:
        """A sound that is missed counts as wrong."""
        right = 0
        for index in range(count):
            sound = stretch(clips[index % len(clips)], self._rng, 3, whole=False)
            source, events = self._hear(_RING, sound)
            azimuth = events[0][-1]["azimuth"] if events else None
            right += (
                azimuth is not None and abs((azimuth - source.azimuth_deg + 180) % 360 - 180) <= 10
            )
        return {"events": count, "within_10_deg": right / count}

    def moving(self, clips: list[list[Clip]], count: int = 24) -> dict[str, float]:
        """Every 0.1 s, the error of the latest direction that a subscriber has."""
        errors, event_count = [], 0
        for index in range(count):
            sound = stretch(clips[index % len(clips)], self._rng, 6, whole=True)
            array, speed_deg_s = (_TETRA, _SQUARE)[index % 2], self._rng.choice([-20.0, 20.0])
            source, events = self._hear(array, sound, speed_deg_s)
            truth, event_count = source.truth(), event_count + len(events)
            messages = sorted((each for event in events for each in event), key=lambda m: m["seq"])
            for now_s in np.arange(truth["onset"], truth["offset"], 0.1):
                if told := [m for m in messages if m["t"] <= now_s and m["phase"] != "end"]:
                    errors.append(error_deg(truth, {**told[-1], "t": now_s}))
        return {
            "sources": count,
            "events": event_count,
            "mean_error_deg": round(np.mean(errors).item(), 2),
        }

    def unfamiliar(self, clips: list[Clip]) -> dict[str, float]:
        at_end = ever = alarms = 0
        for clip in clips:
            _, events = self._hear(_TETRA, clip.samples)
            at_end += any(event[-1]["label"] != UNKNOWN for event in events)
            ever += any(each["label"] != UNKNOWN for event in events for each in event)
            alarms += any(each["label"] in ALARMS for event in events for each in event)
        counts = {"named_at_the_end": at_end, "named_at_any_time": ever, "alarm": alarms}
        shares = {name: count / len(clips) for name, count in counts.items()}
        return {"clips": len(clips)} | {name: round(share, 3) for name, share in shares.items()}

    def steady_noise(self, minutes: int = 60) -> dict[str, int]:
        positions, messages = np.array(_SQUARE.positions_m), []
        with Listener(_SQUARE, self._model) as listener:
            for _ in range(minutes):
                messages += listener.process(diffuse_noise(positions, 60 * RATE_HZ, self._rng) / 20)
        return {"minutes": minutes, "events": len(by_event(messages))}

    def _hear(
        self, array: Array, sound: np.ndarray, speed_deg_s: float = 0
    ) -> tuple[Source, list[list[Message]]]:
        rng = self._rng
        azimuth, elevation, distance_m = rng.uniform([-180, 10, 1], [180, 45, 2])
        source = Source(
            sound, 1, azimuth, elevation, distance_m=distance_m, speed_deg_s=speed_deg_s
        )
        room = Room(size_m=rng.uniform([6, 5.5, 3], [10, 8, 4]))
        audio = render(array.positions_m, [source], len(sound) / RATE_HZ + 2.5, room)
        with Listener(array, self._model) as listener:
            return source, by_event(listener.process(audio) + listener.flush())


def run(
    sounds: list[Path],
    unfamiliar: Annotated[Path, Option(help="Clips of kinds that the model never met.")],
    model: Path | None = None,
    seed: int = 0,
) -> Result:
    """SOUNDS hold <class>/<clip>, and must not have been trained on."""
    clips = clips_by_class(sounds, load_bundle(model).manifest.classes)
    lasting = [clips[name] for name in ("speech", "siren", "chainsaw", "baby_cry") if name in clips]
    trials = Trials(model, seed)
    result: dict[str, Any] = {
        "ring": trials.ring(list(clips.values())),
        "moving": trials.moving(lasting or list(clips.values())),
        "unfamiliar": trials.unfamiliar(read_folder(unfamiliar, RATE_HZ)),
        "steady_noise": trials.steady_noise(),
    }
    return result
