"""The median of each metric, run by run, laid out as small line charts."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.report.findings.columns import (
    Column,
    Values,
    columns_of,
    groups_of,
    medians,
    values_of,
)

MOST_LINES = 8
LEFT, WIDTH, _TOP, _HEIGHT = 42, 228, 8, 100  # Of the plot, in the units of the template's chart.
_SCENES = Column("scenes", "How many scenes each median is of", 0)
_LEAST_SPAN = 0.1  # Of the values. A steady metric is drawn flat, not as a magnified wiggle.


class Point(NamedTuple):
    x: float
    y: float
    """From the top left corner of the chart."""
    run: str
    value: float
    scenes: int


class Chart(NamedTuple):
    column: Column
    lines: list[list[Point]]
    ticks: list[tuple[float, float]]
    """The y and the value of each."""


class Panel(NamedTuple):
    names: list[str]
    colours: list[int]
    last_counts: list[int]
    """One of each for a line. The counts are of the scenes of its last point."""
    left_out: int
    runs: list[str]
    charts: list[Chart]


def trend_panel(
    past: pa.Table, counts: Mapping[tuple[str, Any], int], key: str, first: Sequence[str | None]
) -> Panel | None:
    """A line for each value of `key`: those that are named `first`, then those with most rows.

    `counts` are of scenes, by run and that value. They get the first chart.
    """
    past = past.filter(pc.field(key).is_valid())
    groups, runs = groups_of(past, key), sorted(pc.unique(past["run"]).to_pylist())
    if len(runs) < 2 or not (columns := columns_of(past)):
        return None
    by_size = sorted(groups, key=lambda name: (-len(groups[name]), name))
    names = [name for name in dict.fromkeys([*first, *by_size]) if name in groups][:MOST_LINES]
    series = np.full((len(names), len(runs), len(columns)), np.nan)
    for line, name in enumerate(names):
        rows = past.take(groups[name])
        values = values_of(rows, columns)
        for run, positions in groups_of(rows, "run").items():
            series[line, runs.index(run)] = medians(values[positions])
    if np.isfinite(series).any(axis=2).sum(axis=1).max() < 2:
        return None  # Single points are no trend.
    scenes = np.array([[counts.get((run, name), 0) for run in runs] for name in names], np.float64)
    charts = [_chart(_SCENES, scenes, scenes, runs)] + [
        _chart(column, series[..., n], scenes, runs)
        for n, column in enumerate(columns)
        if np.isfinite(series[..., n]).any()
    ]
    last_counts = [int(line[line > 0][-1]) for line in scenes]
    colours = _colours(list(map(str, names)), (scenes > 0).argmax(axis=1).tolist())
    return Panel(
        list(map(str, names)), colours, last_counts, len(groups) - len(names), runs, charts
    )


def _colours(names: list[str], first_runs: list[int]) -> list[int]:
    """Each name has its own, night after night. If two want the same, the later takes the next."""
    taken: dict[str, int] = {}
    for _, name in sorted(zip(first_runs, names, strict=True)):
        wanted = zlib.crc32(name.encode(errors="replace"))
        colours = ((wanted + step) % MOST_LINES for step in range(MOST_LINES))
        taken[name] = next(colour for colour in colours if colour not in taken.values())
    return [1 + taken[name] for name in names]


def _chart(column: Column, series: Values, scenes: Values, runs: Sequence[str]) -> Chart:
    low, high = float(np.nanmin(series)), float(np.nanmax(series))
    ticks = _round_ticks(0, max(high, 4)) if column is _SCENES else _round_ticks(low, high)

    def y_of(value: float) -> float:
        return round(_TOP + _HEIGHT * float((ticks[-1] - value) / (ticks[-1] - ticks[0])), 1)

    lines = [
        [
            Point(round(LEFT + WIDTH * n / (len(runs) - 1), 1), y_of(value), run, value, int(count))
            for n, (run, value, count) in enumerate(zip(runs, line, counts, strict=True))
            if math.isfinite(value)
        ]
        for line, counts in zip(series, scenes, strict=True)
    ]
    return Chart(column, lines, [(y_of(tick), tick) for tick in ticks])


def _round_ticks(low: float, high: float) -> list[float]:
    """A few round numbers that enclose the values."""
    from matplotlib.ticker import MaxNLocator  # Slow to import, and an idle night draws no chart.

    span = max(high - low, _LEAST_SPAN * max(abs(low), abs(high))) or 1
    locator = MaxNLocator(nbins=4, steps=[1, 2, 5, 10])
    return [*map(float, locator.tick_values((low + high - span) / 2, (low + high + span) / 2))]
