"""The trials of a search: what they may try, where they are kept, and their table and plot."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.aaf.recipes import FUSED_WEIGHTS, PAPER_WEIGHTS
from fusion.aaf.validation import METRICS
from fusion.errors import SettingsError
from pipelines.storage import Store
from pipelines.training.journal import JOURNAL, MODEL, Journal
from pipelines.training.run import Run, inside
from pipelines.training.scenes import digest

SPACE = {name: 2.0 * weight for name, weight in PAPER_WEIGHTS.items()} | {
    name: 3.0 * weight for name, weight in FUSED_WEIGHTS.items()
}
"""The most that each weight may be. The least is 0, which turns its loss off."""
PAPER = PAPER_WEIGHTS | dict.fromkeys(FUSED_WEIGHTS, 0)

_SCHEMA = pa.schema(
    [("trial", pa.int64()), ("origin", pa.string()), ("status", pa.string()), ("steps", pa.int64())]
    + [(name, pa.float64()) for name in ("score", *METRICS, *SPACE)]
    + [("error", pa.string()), ("folder", pa.string())],
    metadata={"format": "1"},
)
_PLOTS_PER_ROW = 5


@dataclass(frozen=True)
class Trials:
    run: Run
    free: tuple[str, ...]
    """The weights that the user did not fix."""

    @property
    def openings(self) -> list[dict[str, float]]:
        """The paper's weights, and then the recipe's own, which the search is to beat."""
        own = self.run.recipe.model_dump(by_alias=True)
        paper, recipe = ({name: float(each[name]) for name in self.free} for each in (PAPER, own))
        return [paper] if paper == recipe else [paper, recipe]

    def weights_of(self, journal: Journal) -> dict[str, float]:
        return {name: float(journal.settings[name]) for name in self.free}

    def folder_for(self, weights: Mapping[str, float]) -> Store:
        return inside(self.run.folder, f"trials/{digest(sorted(weights.items()))}")

    def record_failure(self, weights: Mapping[str, float], error: str) -> None:
        folder = self.folder_for(weights)
        journal = Journal.read(folder)
        journal.settings = self.run.recipe.model_dump(by_alias=True) | dict(weights)
        journal.outcome, journal.error = "failed", error
        journal.write(folder)

    def ended(self) -> dict[str, Journal]:
        """By folder: the openings, and then the others as they began."""
        folders = inside(self.run.folder, "trials")
        names = [key.partition("/")[0] for key in folders.list() if key.endswith(JOURNAL)]
        journals = {name: Journal.read(inside(folders, name)) for name in names}

        def place(name: str) -> tuple[int, float]:
            weights = self.weights_of(journals[name])
            return [*self.openings, weights].index(weights), journals[name].started

        ended = [name for name in names if journals[name].outcome != "running"]
        return {name: journals[name] for name in sorted(ended, key=place)}

    def table(self) -> pa.Table:
        origins = [*["paper", "recipe"][: len(self.openings)], "search"]
        rows = [
            {
                **journal.settings,
                **journal.latest,
                "trial": number,
                "origin": origins[[*self.openings, weights].index(weights)],
                "status": journal.outcome,
                "steps": max(journal.validations, default=0),
                "error": journal.error,
                "folder": self.folder_for(weights).url,
            }
            for number, journal in enumerate(self.ended().values(), 1)
            for weights in [self.weights_of(journal)]
        ]
        return pa.Table.from_pylist(rows, _SCHEMA)

    def publish(self, output: Store) -> dict[str, Any]:
        """Write the table, the plot and the best finished trial's model, and give its row."""
        table = self.table()
        output.publish("trials.parquet", _to_parquet(table))
        rows = table.to_pylist()
        if not (finished := [row for row in rows if row["status"] == "finished"]):
            errors = (row["error"] for row in rows if row["error"])
            raise SettingsError(f"no trial finished: {next(errors, 'all were stopped')}")
        best = max(finished, key=lambda row: row["score"])
        output.publish("scores.png", _plot_scores(table, self.free))
        output.publish(MODEL, output.beside(best["folder"]).read(MODEL))
        return best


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
