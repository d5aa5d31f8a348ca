"""Write predictions as DCASE output files, and draw them beside their references."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge.recordings.figure_file import save_figure
from firmware_config.atomic import write_atomically
from train.evaluation.dcase2019 import rounded
from train.evaluation.matching import Labels, as_table
from train.sets.labels import FRAMES_PER_S
from train.sets.layout import MetricsName

_PANELS = (("class", None), ("azimuth (°)", (-185, 185)), ("elevation (°)", (-92, 92)))


def write_predictions(path: Path, predictions: np.ndarray, metrics: MetricsName) -> None:
    """The 2019 scorer rounds down, so those files are on its grid already."""
    if metrics == "dcase2019":
        table, formats = rounded(predictions), ["%d"] * 4
    else:
        table = np.insert(predictions, 2, 0, axis=1)
        formats = ["%d"] * 3 + ["%.2f"] * 2
    text = io.BytesIO()
    np.savetxt(text, table, formats, ",")
    write_atomically(path, text.getvalue())


def draw_comparison(
    path: Path, labels: Sequence[Labels], classes: Sequence[str], metrics: MetricsName
) -> None:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    figure.suptitle(path.stem, parse_math=False)
    grid = figure.subplots(3, 2, sharex=True, sharey="row")
    for column, title, each in zip(grid.T, ("reference", "prediction"), labels, strict=True):
        frames, *values = as_table(each).T
        time_s = frames / FRAMES_PER_S[metrics]
        for axes, heights in zip(column, values, strict=True):
            axes.scatter(time_s, heights, s=5, c=values[0] % 20, cmap="tab20", vmin=0, vmax=20)
            axes.grid(alpha=0.3)
        column[0].set_title(title)
        column[-1].set_xlabel("time (s)")
    for axes, (name, limits) in zip(grid[:, 0], _PANELS, strict=True):
        axes.set(ylabel=name, ylim=limits)
    grid[0, 0].set_yticks(range(len(classes)), classes, parse_math=False)
    save_figure(figure, path)
