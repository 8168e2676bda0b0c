"""Metric columns as arrays: what they mean, and statistics that pass over nulls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fusion.quality.metrics import METRICS
from pipelines.output.ledger.table import COLUMNS

Values = NDArray[np.float64]
Positions = NDArray[np.intp]


class Column(NamedTuple):
    name: str
    summary: str
    direction: int
    """1 if higher is better, -1 if lower is, and 0 for a metric that this release does not know."""


_KNOWN = {
    name: Column(name, metric.summary, 1 if metric.higher_is_better else -1)
    for name, metric in METRICS.items()
}


def metric_columns(schema: pa.Schema) -> list[str]:
    floats = (field.name for field in schema if pa.types.is_floating(field.type))
    return [name for name in floats if name not in COLUMNS.names]


def columns_of(table: pa.Table) -> list[Column]:
    """The metrics that have any value, in the catalogue's order."""
    names = [name for name in metric_columns(table.schema) if table[name].null_count < len(table)]
    known = [column for name, column in _KNOWN.items() if name in names]
    return known + [Column(name, "", 0) for name in names if name not in _KNOWN]


def values_of(table: pa.Table, columns: Sequence[Column]) -> Values:
    """(rows, columns), with NaN for whatever is null or infinite."""
    values = np.full((len(table), len(columns)), np.nan)
    for position, column in enumerate(columns):
        values[:, position] = table[column.name].to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def where(table: pa.Table, **wanted: str) -> pa.Table:
    for name, value in wanted.items():
        table = table.filter(pc.field(name) == value)
    return table


def groups_of(table: pa.Table, *keys: str) -> dict[Any, Positions]:
    """The positions of the rows that share each value of a key, or each tuple of several."""
    numbered = table.select(keys).append_column("position", pa.array(np.arange(len(table))))
    groups = numbered.group_by(keys, use_threads=False).aggregate([("position", "list")])
    names = zip(*(groups[key].to_pylist() for key in keys), strict=True)
    return {
        name if len(keys) > 1 else name[0]: positions.values.to_numpy()
        for name, positions in zip(names, groups["position_list"], strict=True)
    }


def medians(values: Values) -> Values:
    """Of each column. numpy's own is slow on small groups, and warns of an empty one."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    each = np.arange(values.shape[1])
    return (ordered[np.maximum(counts - 1, 0) // 2, each] + ordered[counts // 2, each]) / 2


def means(values: Values, axis: int = 0) -> Values:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)
