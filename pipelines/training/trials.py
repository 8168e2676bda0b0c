"""The trials of a search: what they may try, where they are kept, and their table and plot."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.errors import SettingsError
from pipelines.storage import Store
from pipelines.training.journal import JOURNAL, Journal
from pipelines.training.names import trial_name
from pipelines.training.run import TrainingRun, inside

_PLOTS_PER_ROW = 5


@dataclass(frozen=True)
class Trials:
    run: TrainingRun
    free: tuple[str, ...]
    """The weights that the user did not fix."""
    count: int

    @property
    def openings(self) -> dict[str, dict[str, float]]:
        """The weights that the search is to beat, by origin: the paper's, then the recipe's."""
        own, published = self.run.settings.by_name, self.run.trainable.published
        paper, recipe = (
            {name: float(each[name]) for name in self.free} for each in ({**own, **published}, own)
        )
        if not published:
            return {"recipe": recipe}
        return {"paper": paper} if paper == recipe else {"paper": paper, "recipe": recipe}

    def weights_of(self, journal: Journal) -> dict[str, float]:
        return {name: float(journal.settings[name]) for name in self.free}

    def folder_for(self, weights: Mapping[str, float]) -> Store:
        return inside(self.run.folder, f"trials/{trial_name(weights)}")

    def record_failure(self, weights: Mapping[str, float], error: str) -> None:
        folder = self.folder_for(weights)
        journal = Journal.read(folder)
        journal.settings = self.run.settings.by_name | dict(weights)
        journal.outcome, journal.error = "failed", error
        journal.write(folder)

    def ended(self) -> dict[str, Journal]:
        """By folder: the openings, and then the others as they began."""
        folders = inside(self.run.folder, "trials")
        names = [key.partition("/")[0] for key in folders.list() if key.endswith(JOURNAL)]
        journals = {name: Journal.read(inside(folders, name)) for name in names}

        def place(name: str) -> tuple[int, float]:
            weights = self.weights_of(journals[name])
            return [*self.openings.values(), weights].index(weights), journals[name].started

        ended = [name for name in names if journals[name].outcome != "running"]
        return {name: journals[name] for name in sorted(ended, key=place)}

    def table(self) -> pa.Table:
        origins = [*self.openings, "search"]
        rows = [
            {
                **journal.settings,
                **journal.latest,
                "trial": number,
                "origin": origins[[*self.openings.values(), weights].index(weights)],
                "status": journal.outcome,
                "steps": max(journal.validations, default=0),
                "error": journal.error,
                "folder": self.folder_for(weights).url,
            }
            for number, journal in enumerate(self.ended().values(), 1)
            for weights in [self.weights_of(journal)]
        ]
        return pa.Table.from_pylist(rows, _schema(self.run))

    def publish(self, output: Store) -> dict[str, Any]:
        """Write the table and the plot, and give the row of the best trial that finished."""
        table = self.table()
        output.publish("trials.parquet", _to_parquet(table))
        rows = table.to_pylist()
        if not (finished := [row for row in rows if row["status"] == "finished"]):
            errors = (row["error"] for row in rows if row["error"])
            raise SettingsError(f"no trial finished: {next(errors, 'all were stopped')}")
        best = max(finished, key=lambda row: row["score"])
        output.publish("scores.png", _plot_scores(table, self.free))
        return best


def _schema(run: TrainingRun) -> pa.Schema:
    first = {"trial": pa.int64(), "origin": pa.string(), "status": pa.string(), "steps": pa.int64()}
    numbers = dict.fromkeys(
        ("score", *run.trainable.metrics, *run.trainable.searched), pa.float64()
    )
    last = {"error": pa.string(), "folder": pa.string()}
    return pa.schema(first | numbers | last, metadata={"format": "1"})


def _to_parquet(table: pa.Table) -> bytes:
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def _plot_scores(table: pa.Table, weights: tuple[str, ...]) -> bytes:
    """A PNG of score against each weight."""
    from matplotlib.figure import Figure

    rows = math.ceil(len(weights) / _PLOTS_PER_ROW)
    figure = Figure((3 * _PLOTS_PER_ROW, 2.6 * rows + 0.4), layout="constrained")
    panels = list(figure.subplots(rows, _PLOTS_PER_ROW, sharey=True, squeeze=False).flat)
    groups = [
        ("stopped early", "status", "stopped", {"color": "silver"}),
        ("finished", "status", "finished", {"color": "tab:blue"}),
        ("the paper's weights", "origin", "paper", {"color": "tab:red", "marker": "x"}),
    ]
    for name, panel in zip(weights, panels, strict=False):
        for label, column, value, style in groups:
            chosen = [row for row in table.to_pylist() if row[column] == value]
            points = ([row[key] for row in chosen] for key in (name, "score"))
            panel.scatter(*points, label=label, **style)
        panel.set_xlabel(name)
    for panel in panels[len(weights) :]:
        panel.remove()
    figure.supylabel("validation score")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
