"""A profile as a table and as a plot."""

from pathlib import Path

from edge.commands.command_line import print_result
from edge.profile.measure import Profile
from edge.recordings.figure_file import save_figure


def print_table(profile: Profile) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    rest = dict(profile.report)
    latency = rest.pop("latency_ms")
    columns = [Column(name, justify="right") for name in latency["end_to_end"]]
    table = Table("ms a block", *columns)
    for stage, figures in latency.items():
        *times, count = figures.values()
        table.add_row(stage, *(f"{each:.3f}" for each in times), str(count))
    Console().print(table)
    print_result(rest | {"tegrastats": rest["tegrastats"] or "no readings"})


def save_plot(profile: Profile, path: Path) -> None:
    from matplotlib.figure import Figure

    report, samples = profile
    figure = Figure(figsize=(11, 4), layout="constrained")
    spread, timeline = figure.subplots(1, 2)
    for stage, values in samples.items():
        spread.ecdf(values, label=stage)
    spread.set(xscale="log", xlabel="ms", ylabel="share of blocks at or below")
    spread.legend(fontsize="small")
    timeline.plot(samples["end_to_end"], linewidth=0.7)
    timeline.set(xlabel="block", ylabel="end to end, ms", ylim=(0, None))
    figure.suptitle("{model} on {backend}, {precision}, at {pace} pace".format(**report))
    save_figure(figure, path)
