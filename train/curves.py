"""A stage's losses over time, as a table and a picture in the run's folder."""

import csv
from pathlib import Path

from matplotlib.figure import Figure


def write_curve(folder: Path, stage: str, points: list[dict[str, float]]) -> None:
    with (folder / f"curve-{stage}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(points[0]))
        writer.writeheader()
        writer.writerows({key: round(value, 5) for key, value in each.items()} for each in points)


def draw_curves(folder: Path) -> None:
    tables = sorted(folder.glob("curve-*.csv"), reverse=True)
    if not tables:
        return
    figure = Figure(figsize=(5 * len(tables), 3.5), layout="constrained")
    for path, axes in zip(tables, figure.subplots(1, len(tables), squeeze=False)[0], strict=True):
        points = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
        steps = [int(each["step"]) for each in points]
        for column, label in (("loss", "training"), ("held_out", "held out")):
            axes.plot(steps, [float(each[column]) for each in points], ".-", label=label)
        axes.set(title=path.stem.removeprefix("curve-"), xlabel="step", ylabel="loss", ylim=0)
        axes.legend()
    figure.savefig(folder / "curves.png")
