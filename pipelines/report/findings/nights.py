"""The grids of cameras: by the night on which their scenes were taken, and by run."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from pipelines.output.runs.summary import RunSummary, Tally
from pipelines.report.findings.past import is_concluded
from pipelines.report.findings.standing import Standing
from pipelines.report.findings.taken import Count, tallies_by_day

_MOST_CAMERAS = 150
_URGENCY = {"bad": 0, "warn": 1}
_MOST_CELLS = 240  # An idle night writes the page too, so more cameras get fewer nights.

Tallies = Mapping[str, Mapping[str, Tally]]
"""By run and camera."""


class Cell(NamedTuple):
    counts: Tally
    delivered: int = 0
    partnerless: int = 0
    is_silent: bool = False

    @property
    def tone(self) -> str:
        if self.counts.failed:
            return "bad"
        if self.is_silent or self.partnerless or self.counts.doubtful:
            return "warn"
        return "good" if self.counts.fused else ""


class Grid(NamedTuple):
    runs: list[RunSummary]
    """The newest first."""
    cameras: dict[str, list[Cell]]
    left_out: int


class Days(NamedTuple):
    days: list[date]
    """The newest first."""
    cameras: dict[str, list[Cell]]
    left_out: int


def days_of(fused: list[Count], standing: Standing) -> Days:
    """Cameras that need attention lead."""
    tallies = tallies_by_day(fused, *map(standing.rows_of, (standing.doubtful, standing.failures)))
    names = {name for counts in tallies.values() for name in counts}
    cells = {name: [Cell(each.get(name, Tally())) for each in tallies.values()] for name in names}
    shown = sorted(names, key=lambda name: (_URGENCY.get(cells[name][0].tone, 2), name))
    del shown[_MOST_CAMERAS:]
    most = _MOST_CELLS // max(len(shown), 1)
    cells = {name: cells[name][:most] for name in shown}
    return Days(list(tallies)[:most], cells, len(names) - len(shown))


def grid_of(runs: Sequence[RunSummary], tallies: Tallies) -> Grid:
    """Cameras that need attention lead."""
    runs = runs[::-1]
    seen_by = next(filter(is_concluded, runs), RunSummary())
    # One that --prune has retired is in no later run's deliveries.
    names = {*seen_by.deliveries, *seen_by.partnerless, *tallies.get(seen_by.run, ())}
    for run in runs:
        if run.run > seen_by.run or not seen_by.deliveries:
            names.update(tallies[run.run])

    def cell(name: str, run: RunSummary) -> Cell:
        delivered = run.deliveries[name].scenes if name in run.deliveries else 0
        counts = tallies.get(run.run, {}).get(name, Tally())
        return Cell(counts, delivered, run.partnerless.get(name, 0), name in run.silent)

    shown = sorted(names, key=lambda name: (_URGENCY.get(cell(name, seen_by).tone, 2), name))
    del shown[_MOST_CAMERAS:]
    runs = runs[: _MOST_CELLS // max(len(shown), 1)]
    cells = {name: [cell(name, run) for run in runs] for name in shown}
    return Grid(list(runs), cells, len(names) - len(shown))
