"""Draw a recording: its spectrogram, and below it labels and bearings over the same time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.frontend.mel import mel_filters
from edge.inference.manifest import UNKNOWN
from edge.publish.stdout import printable
from edge.recordings.spectrogram import Spectrogram

_RANGE_DB = 70
_LONGEST_LABEL = 24
_MINUTES_FROM_S = 600
_TICKS_DEG = {
    "azimuth": {-180: "back", -90: "right", 0: "front", 90: "left", 180: "back"},
    "elevation": dict.fromkeys(range(-90, 91, 45), ""),
    "bearing": {0: "N", 90: "E", 180: "S", 270: "W", 360: "N"},
}
_COLOURS = np.delete(colormaps["tab10"](range(10)), 7, axis=0)  # Grey is kept for `unknown`.

_Event = list[Mapping[str, Any]]  # Its messages.


def draw(title: str, spectrogram: Spectrogram, messages: Sequence[Mapping[str, Any]]) -> Figure:
    by_label = _events_by_label(messages)
    angles = [name for name in _TICKS_DEG if any(each[name] is not None for each in messages)]
    heights = [
        2.4,
        0.3 + 0.22 * len(by_label),
        *(0.6 + np.ptp([*_TICKS_DEG[each]]) / 240 for each in angles),
    ]
    figure = Figure(figsize=(13, 0.9 + sum(heights)), dpi=100, layout="constrained")
    sound, labels, *bearings = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    figure.suptitle(printable(title), parse_math=False)
    unit, unit_s = ("minutes", 60) if spectrogram.duration_s > _MINUTES_FROM_S else ("seconds", 1)
    _draw_spectrogram(sound, spectrogram, unit_s)
    for row, (label, events) in enumerate(by_label.items()):
        colour = "grey" if label == UNKNOWN else _COLOURS[row % len(_COLOURS)]
        spans = [(last["onset"], last["offset"] - last["onset"]) for *_, last in events]
        labels.broken_barh(np.array(spans) / unit_s, (row - 0.35, 0.7), color=colour)
        # An arrow marks an event that ended while its sound went on.
        cut_s = [last["offset"] for *_, last in events if last["ended_by"] != "silence"]
        labels.plot(np.array(cut_s) / unit_s, [row] * len(cut_s), "k>", markersize=5, clip_on=False)
        for axes, angle in zip(bearings, angles, strict=True):
            times_s, degrees = np.vstack([_track(event, angle) for event in events]).T
            axes.plot(times_s / unit_s, degrees, ".-", color=colour, linewidth=2, markersize=4)
    names = [printable(each)[:_LONGEST_LABEL] for each in by_label] or ["no events"]
    labels.set_yticks(range(len(names)), names, parse_math=False)
    labels.set_ylim(len(names) - 0.4, -0.6)
    for axes, angle in zip(bearings, angles, strict=True):
        _mark_degrees(axes, angle)
    for axes in (labels, *bearings):
        axes.grid(alpha=0.3)
        axes.set_axisbelow(True)
    [labels, *bearings][-1].set(xlabel=unit, xlim=(0, spectrogram.duration_s / unit_s))
    return figure


def _events_by_label(messages: Sequence[Mapping[str, Any]]) -> dict[str, list[_Event]]:
    events: dict[str, _Event] = defaultdict(list)
    by_label = defaultdict(list)
    for message in messages:
        events[message["id"]].append(message)
        if message["phase"] == "end":
            by_label[message["label"]].append(events.pop(message["id"]))
    return dict(sorted(by_label.items(), key=lambda item: (item[0] == UNKNOWN, item[0])))


def _track(event: _Event, angle: str) -> np.ndarray:
    """Rows of (seconds, degrees). NaN lifts the pen: at the end, and in passing 180 degrees."""
    points = [(event[0]["onset"], event[0][angle])]
    points += [(min(each["t"], event[-1]["offset"]), each[angle]) for each in event]
    track = np.array(points, float)
    wraps = np.flatnonzero(np.abs(np.diff(track[:, 1])) > 180) + 1
    return np.insert(track, [*wraps, len(track)], np.nan, axis=0)


def _draw_spectrogram(axes: Axes, spectrogram: Spectrogram, unit_s: float) -> None:
    settings, columns_db = spectrogram.settings, spectrogram.columns_db
    loudest_db = max(columns_db.max(), settings.floor_db + _RANGE_DB)
    axes.imshow(
        columns_db.T,
        cmap="magma",
        vmin=loudest_db - _RANGE_DB,
        vmax=loudest_db,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(0, spectrogram.duration_s / unit_s, -0.5, settings.mel_bands - 0.5),
    )
    centres_hz = mel_filters(settings).argmax(axis=0) * settings.bin_hz
    ticks_hz = [hz for hz in 250 * 2 ** np.arange(8) if hz < centres_hz[-1]]
    axes.set_yticks(np.interp(ticks_hz, centres_hz, range(len(centres_hz))), map(str, ticks_hz))
    axes.set_ylabel("Hz")


def _mark_degrees(axes: Axes, angle: str) -> None:
    ticks = _TICKS_DEG[angle]
    axes.set_yticks(list(ticks), [f"{side} {tick}°" for tick, side in ticks.items()])
    margin = 0.04 * (max(ticks) - min(ticks))
    axes.set(ylabel=angle, ylim=(min(ticks) - margin, max(ticks) + margin))
