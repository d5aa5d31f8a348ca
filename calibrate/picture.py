"""Draw an array, for the installer to hold beside the real one."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from calibrate.result import Result

_AXES = "x, to the front (mm)", "y, to the left (mm)", "z, up (mm)"
_VIEWS = {"From above": (1, 0), "From behind": (1, 2)}  # In both, left is on the left.


def draw(result: Result) -> Figure:
    positions_mm = 1000 * np.array(result.array.positions_m)
    reach_mm = 1.3 * np.abs(positions_mm).max()
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    figure.suptitle("Microphones by channel. Rings are twice the uncertainty.")
    for axes, (title, (across, up)) in zip(figure.subplots(1, 2), _VIEWS.items(), strict=True):
        points = positions_mm[:, [across, up]]
        axes.scatter(*points.T, s=14)
        channels = np.array(result.array.channel_map)
        for own, (point, error_mm) in enumerate(zip(points, result.uncertainties_mm, strict=True)):
            axes.add_patch(Circle(point, 2 * error_mm, fill=False, color="tab:orange"))
            # Microphones that hide each other in this view have their numbers stacked.
            hidden = (np.linalg.norm(points[:own] - point, axis=1) < reach_mm / 15).sum()
            axes.annotate(
                str(channels[own]), point, (4, 4 + 10 * hidden), textcoords="offset points"
            )
        axes.set(title=title, xlabel=_AXES[across], ylabel=_AXES[up], aspect="equal")
        axes.set(xlim=(reach_mm, -reach_mm), ylim=(-reach_mm, reach_mm))
        axes.grid(alpha=0.3)
    return figure
