"""Charts of a search, from the rows of its table, as PNGs."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusion.methods.learned.search_space import SearchSpace

Rows = Sequence[Mapping[str, Any]]

_PLOTS_PER_ROW = 4
_WIDTH = 11  # Inches.


def history_chart(rows: Rows, objective: str) -> bytes:
    figure = Figure((_WIDTH, 3.6), layout="constrained")
    panel = figure.subplots()
    _scatter(panel, rows, "trial", objective)
    repeats = [(row["trial"], each) for row in rows for each in row["repeats"] if each is not None]
    if repeats:
        numbers, values = zip(*repeats, strict=True)
        panel.scatter(numbers, values, label="other seeds", c="tab:orange", marker="_")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure, panel, objective)


def settings_chart(rows: Rows, space: SearchSpace) -> bytes:
    """The objective against each setting."""
    across, objective = min(len(space.ranges), _PLOTS_PER_ROW), space.settings.objective
    down = math.ceil(len(space.ranges) / across)
    figure = Figure((_WIDTH, 2.4 * down + 0.5), layout="constrained")
    panels = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for (name, each), panel in zip(space.ranges.items(), panels, strict=False):
        _scatter(panel, rows, name, objective)
        if getattr(each, "log", False):
            panel.set_xscale("log")
    for panel in panels[len(space.ranges) :]:
        panel.remove()
    return _png(figure, panels[0], objective)


def _scatter(panel: Axes, rows: Rows, column: str, objective: str) -> None:
    ring = {"facecolors": "none", "s": 130}
    groups: list[tuple[str, Rows, str, dict[str, Any]]] = [
        ("stopped early", rows, "early_objective", {"edgecolors": "grey", "facecolors": "none"}),
        ("finished", rows, objective, {"c": "tab:blue"}),
        ("the defaults", _of(rows, "recipe"), objective, {"edgecolors": "tab:green", **ring}),
        ("the paper's", _of(rows, "paper"), objective, {"edgecolors": "tab:red", **ring}),
    ]
    for label, chosen, height, style in groups:
        if points := [(row[column], row[height]) for row in chosen if row.get(height) is not None]:
            panel.scatter(*zip(*points, strict=True), label=label, **style)
    panel.set_xlabel(column)


def _of(rows: Rows, origin: str) -> Rows:
    return [row for row in rows if row["origin"] == origin]


def _png(figure: Figure, first: Axes, objective: str) -> bytes:
    figure.supylabel(objective)
    handles, labels = first.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
