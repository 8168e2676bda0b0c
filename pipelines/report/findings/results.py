"""The results whose metrics are looked at: all of a small table, and a sample of a large one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.output.ledger.table import COLUMNS
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.columns import Positions, groups_of, where
from pipelines.report.findings.past import HISTORY_COLUMNS, MOST_RUNS, read_history
from pipelines.report.findings.rows import Rows
from pipelines.storage import Store

OUTLINE = ["scene", "label", "task", "status", "run", "camera"]
MOST_COMPARED = 5_000
"""Scenes of each label."""
MOST_IN_A_MEDIAN = 100
"""Results of each run, camera and label."""
_MOST_NEWEST = 20_000
_MORE_COLUMNS = ["t_max_c", "method", "seconds", "width", "height", "excerpts", "telling_at"]


class Results:
    """One label leads: its results stand for the cameras, and choose the gallery's scenes."""

    def __init__(
        self, rows: Rows, outline: pa.Table, runs: Sequence[RunSummary], output: Store
    ) -> None:
        """`outline` has every row of the table, and at least one is `ok`."""
        good = where(
            outline.append_column("position", pa.array(np.arange(len(outline)))), status="ok"
        )
        self.task, self.labels, self.last_run = _labels_in_order(good, runs)
        self.totals = _counts(good, "task", "label")
        """The number of results, by task and label."""

        own = where(good, task=self.task)
        in_trends = _thinned(own, MOST_IN_A_MEDIAN, "run", "camera", "label")
        newest = _thinned(where(own, run=self.last_run, label=self.labels[0]), _MOST_NEWEST, "run")
        recent_runs = pa.array(sorted(pc.unique(own["run"]).to_pylist())[-MOST_RUNS:])
        in_trends = in_trends.filter(pc.is_in(in_trends["run"], recent_runs))
        sampled_scenes = _thinned(good, MOST_COMPARED, "task", "label")["scene"]
        compared = good.filter(pc.is_in(good["scene"], sampled_scenes))

        wanted = [table["position"].to_numpy() for table in (compared, in_trends, newest)]
        positions = np.unique(np.concatenate(wanted))
        table = rows.take([*HISTORY_COLUMNS, *_MORE_COLUMNS, *rows.metrics], positions)
        self.compared, standing = (table.take(np.searchsorted(positions, p)) for p in wanted[:2])
        self.leading = where(table, task=self.task, label=self.labels[0])
        """Those of the leading label, among them all that the last run made."""

        self.remarks: list[str] = []
        replaced, self.is_history_whole = _replaced(output, good, runs, self.remarks)
        self.doubted_since = _doubted_since(replaced)
        replaced = where(replaced, task=self.task)
        sample = _thinned(replaced, MOST_IN_A_MEDIAN, "run", "camera", "label")
        past = pa.concat_tables([standing, sample], promote_options="permissive")
        last_runs = pa.array(sorted(pc.unique(past["run"]).to_pylist())[-MOST_RUNS:])
        self.past = past.filter(pc.is_in(past["run"], last_runs))
        """Those that the last runs made, whether or not they still stand."""
        self._made = Counter(_counts(own, "run", "camera", "label"))
        self._made.update(_counts(replaced, "run", "camera", "label"))

    def counts_by(self, key: str) -> Counter[tuple[str, str]]:
        """Of all that `past` is a sample of, by run and label, or by run and leading camera."""
        counts: Counter[tuple[str, str]] = Counter()
        for (run, camera, label), count in self._made.items():
            if key == "label" or label == self.labels[0]:
                counts[run, label if key == "label" else camera] += count
        return counts


def _labels_in_order(results: pa.Table, runs: Sequence[RunSummary]) -> tuple[str, list[str], str]:
    """The task, the labels and the run of the newest results, labels as that run named them."""
    newest = results.group_by(["task", "label"]).aggregate([("run", "max")]).to_pylist()
    last_run = max(entry["run_max"] for entry in newest)
    named = [label for run in runs if run.run == last_run for label in run.settings]
    places = {label: place for place, label in enumerate(named)}
    newest.sort(key=lambda entry: (places.get(entry["label"], len(places)), entry["label"]))
    newest.sort(key=lambda entry: entry["run_max"], reverse=True)
    task = newest[0]["task"]
    return task, [entry["label"] for entry in newest if entry["task"] == task], last_run


def _replaced(
    output: Store, good: pa.Table, runs: Iterable[RunSummary], remarks: list[str]
) -> tuple[pa.Table, bool]:
    """Results that later runs replaced or pruned. Only a run that has lost some is read."""
    made, left = {run.run: run.fused + run.scored for run in runs}, _counts(good, "run")
    tables, is_whole = read_history(output, lambda run: made.get(run) != left.get(run, 0), remarks)
    nothing = COLUMNS.empty_table().select(HISTORY_COLUMNS)
    past = where(pa.concat_tables([nothing, *tables], promote_options="permissive"), status="ok")
    standing = good.filter(pc.is_in(good["run"], pc.unique(past["run"])))
    return past.filter(pc.invert(pc.is_in(_identities(past), _identities(standing)))), is_whole


def _identities(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table["scene"], table["label"], table["run"], "\0")


def _doubted_since(replaced: pa.Table) -> dict[str, str]:
    """A scene that is fused again, and has doubts as it had before, is no news."""
    has_doubts = pc.list_value_length(pc.field("doubts")) > 0
    doubted = replaced.filter(pc.is_in(replaced["scene"], replaced.filter(has_doubts)["scene"]))
    since: dict[str, str] = {}
    for row in doubted.select(["scene", "run", "doubts"]).sort_by("run").to_pylist():
        if row["doubts"]:
            since.setdefault(row["scene"], row["run"])
        else:
            since.pop(row["scene"], None)
    return since


def _thinned(table: pa.Table, most: int, *keys: str) -> pa.Table:
    """At most so many rows of each group, evenly spread over it."""
    spread: list[Positions] = [
        rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]
        for rows in groups_of(table, *keys).values()
    ]
    return table.take(np.sort(np.concatenate(spread))) if spread else table


def _counts(table: pa.Table, *keys: str) -> Mapping[Any, int]:
    return {name: len(rows) for name, rows in groups_of(table, *keys).items()}
