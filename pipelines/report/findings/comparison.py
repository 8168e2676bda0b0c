"""Methods side by side, on the scenes that all of them have fused."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusion.quality.differences import Difference, paired_difference
from pipelines.plan.recipes import EXTERNAL
from pipelines.report.findings.columns import (
    Column,
    Values,
    columns_of,
    groups_of,
    means,
    values_of,
)

_LEAST_SHARE_KEPT = 0.75


class Cell(NamedTuple):
    mean: float
    deviation: float
    standing: float
    """From 0 for the worst mean to 1 for the best; NaN if there is nothing to tell apart."""


class Entry(NamedTuple):
    label: str
    method: str
    scenes: int
    rank: float
    cells: list[Cell]
    seconds: float
    megapixels_per_second: float
    differences: Sequence[Difference] = ()
    """For each column: its values less the first entry's, scene by scene."""


class Comparison(NamedTuple):
    task: str
    columns: list[Column]
    sizes: list[float]
    """The largest mean of each column, which sets its decimals."""
    entries: list[Entry]
    """The best mean rank first."""
    shared_scenes: int
    """If there is none, each label is summed up over its own scenes, and has no rank."""
    is_sample: bool
    trials: Sequence[str] = ()
    """The labels with few scenes, which an earlier comparison has left out."""


def compare_methods(results: pa.Table, totals: Mapping[tuple[str, str], int]) -> list[Comparison]:
    """Of rows that are `ok`: a sample of so many, by task and label."""
    comparisons = []
    for task, rows in groups_of(results, "task").items():
        own = results.take(rows)
        if len(whole := own.filter(pc.field("excerpts").is_null())):
            own = whole
        earlier: list[str] = []
        for labels in _fields(own):
            part = own.filter(pc.field("label").isin(labels))
            comparison = _compare(task, part, {label: totals[task, label] for label in labels})
            comparisons.append(comparison._replace(trials=earlier and labels[len(earlier) :]))
            earlier = labels
    return comparisons


def _fields(results: pa.Table) -> Iterator[list[str]]:
    """The labels to compare: first without those that would leave the others few shared scenes."""
    scenes = {
        label: set(results["scene"].take(rows).to_pylist())
        for label, rows in groups_of(results, "label").items()
    }
    labels = sorted(scenes, key=lambda label: (-len(scenes[label]), label))
    shared = scenes[labels[0]]
    for count, label in enumerate(labels):
        if count > 1 and len(shared & scenes[label]) < _LEAST_SHARE_KEPT * len(shared):
            yield labels[:count]
        shared = shared & scenes[label]
    yield labels


def _compare(task: str, results: pa.Table, totals: Mapping[str, int]) -> Comparison:
    columns, is_sample = columns_of(results), len(results) < sum(totals.values())
    scenes, counts = pc.value_counts(results["scene"]).flatten()
    shared = scenes.filter(pc.equal(counts, len(totals)))
    if len(shared):
        results = results.filter(pc.is_in(results["scene"], shared)).sort_by("scene")
    tables = {label: results.take(rows) for label, rows in groups_of(results, "label").items()}
    values = [values_of(table, columns) for table in tables.values()]
    directions = np.array([column.direction or np.nan for column in columns])

    ranks, averages = np.full(len(tables), np.nan), np.array([means(each) for each in values])
    standings = np.full_like(averages, np.nan)
    if len(shared) and len(tables) > 1:
        ranks, standings = (
            _mean_ranks(np.stack(values) * directions),
            _scaled(averages * directions),
        )
    entries = []
    for n, (label, table) in enumerate(tables.items()):
        deviations = np.sqrt(means((values[n] - averages[n]) ** 2))
        cells = list(map(Cell, averages[n], deviations, standings[n]))
        method = table["method"][0].as_py()
        speed = (np.nan, np.nan) if method == EXTERNAL else _speed(table)
        entries.append(Entry(label, method, totals[label], ranks[n], cells, *speed))
    entries.sort(key=lambda entry: (np.nan_to_num(entry.rank), entry.label))
    if len(shared):
        entries[1:] = _against_the_first(entries, dict(zip(tables, values, strict=True)))
    sizes = np.nan_to_num(np.abs(averages)).max(axis=0).tolist()
    return Comparison(task, columns, sizes, entries, len(shared), is_sample)


def _against_the_first(entries: list[Entry], values: Mapping[str, Values]) -> list[Entry]:
    first, *others = entries
    return [
        entry._replace(
            differences=list(map(paired_difference, values[entry.label].T, values[first.label].T))
        )
        for entry in others
    ]


def _mean_ranks(merits: Values) -> Values:
    """Rank (labels, scenes, metrics) wherever every label has a value. Ties share their places."""
    contests = merits[:, np.isfinite(merits).all(axis=0)]
    if not contests.size:
        return np.full(len(merits), np.nan)
    places: Sequence[Values] = [
        (contests > own).sum(axis=0) + ((contests == own).sum(axis=0) + 1) / 2 for own in contests
    ]
    return np.mean(places, axis=1)


def _scaled(merits: Values) -> Values:
    low, high = np.fmin.reduce(merits), np.fmax.reduce(merits)
    with np.errstate(invalid="ignore"):
        return (merits - low) / (high - low)


def _speed(table: pa.Table) -> tuple[float, float]:
    """Medians, since a worker's first scene also pays for loading the method."""
    seconds, width, height = (table[name].to_numpy() for name in ("seconds", "width", "height"))
    if not (timed := seconds > 0).any():
        return np.nan, np.nan
    rates = (width * height)[timed] / seconds[timed] / 1e6
    return float(np.median(seconds[timed])), float(np.median(rates))
