"""The grid of cameras by night: what each delivered in the last runs, and what became of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipelines.output.runs.summary import RunSummary, Tally
from pipelines.report.findings.past import is_concluded

_MOST_CAMERAS = 150
_MOST_CELLS = 450  # An idle night writes the page too, so more cameras get fewer nights.

Tallies = Mapping[str, Mapping[str, Tally]]
"""By run and camera."""


class Cell(NamedTuple):
    delivered: int
    counts: Tally
    partnerless: int
    is_silent: bool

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
        return Cell(delivered, counts, run.partnerless.get(name, 0), name in run.silent)

    urgency = {"bad": 0, "warn": 1}
    shown = sorted(names, key=lambda name: (urgency.get(cell(name, seen_by).tone, 2), name))
    del shown[_MOST_CAMERAS:]
    runs = runs[: _MOST_CELLS // max(len(shown), 1)]
    cells = {name: [cell(name, run) for run in runs] for name in shown}
    return Grid(list(runs), cells, len(names) - len(shown))
