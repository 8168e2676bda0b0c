"""The trials of a search: where they are kept, and their table and plot."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.errors import SettingsError
from fusion.methods.learned.charts import plot_scores
from fusion.methods.learned.search_space import SearchSpace
from fusion.methods.learned.trainable import Trainable
from pipelines.storage import Store
from pipelines.training.journal import JOURNAL, Journal
from pipelines.training.names import trial_name
from pipelines.training.run import TrainingRun, inside


@dataclass(frozen=True)
class Trials:
    run: TrainingRun

    @property
    def space(self) -> SearchSpace:
        return SearchSpace(self.run.course.trainable, self.run.settings, self.run.course.searched)

    @property
    def count(self) -> int:
        return self.run.course.trials

    def folder_for(self, weights: Mapping[str, float]) -> Store:
        return inside(self.run.folder, f"trials/{trial_name(weights)}")

    def record_failure(self, weights: Mapping[str, float], error: str) -> None:
        folder = self.folder_for(weights)
        journal = Journal.read(folder)
        journal.settings = self.run.settings.by_name | dict(weights)
        journal.outcome, journal.error = "failed", error
        journal.write(folder)

    def ended(self) -> dict[str, Journal]:
        """By folder: the yardsticks, and then the others as they began."""
        folders = inside(self.run.folder, "trials")
        names = [key.partition("/")[0] for key in folders.list() if key.endswith(JOURNAL)]
        journals = {name: Journal.read(inside(folders, name)) for name in names}
        ended = {name: each for name, each in journals.items() if each.outcome != "running"}

        def place(name: str) -> tuple[int, float]:
            return self.space.rank(self.space.weights_in(ended[name].settings)), ended[name].started

        return {name: ended[name] for name in sorted(ended, key=place)}

    def table(self) -> pa.Table:
        rows = [
            {
                **journal.settings,
                **journal.latest,
                "trial": number,
                "origin": self.space.origin(weights),
                "status": journal.outcome,
                "steps": max(journal.validations, default=0),
                "error": journal.error,
                "folder": self.folder_for(weights).url,
            }
            for number, journal in enumerate(self.ended().values(), 1)
            for weights in [self.space.weights_in(journal.settings)]
        ]
        return pa.Table.from_pylist(rows, _schema(self.space.trainable))

    def publish(self, output: Store) -> dict[str, Any]:
        """Write the table and the plot, and give the row of the best trial that finished."""
        table = self.table()
        output.publish("trials.parquet", _to_parquet(table))
        rows = table.to_pylist()
        if not (finished := [row for row in rows if row["status"] == "finished"]):
            errors = (row["error"] for row in rows if row["error"])
            raise SettingsError(f"no trial finished: {next(errors, 'all were stopped')}")
        best = max(finished, key=lambda row: row["score"])
        output.publish("scores.png", plot_scores(rows, self.space.free))
        return best


def _schema(trainable: type[Trainable]) -> pa.Schema:
    first = {"trial": pa.int64(), "origin": pa.string(), "status": pa.string(), "steps": pa.int64()}
    numbers = dict.fromkeys(("score", *trainable.metrics, *trainable.searched), pa.float64())
    last = {"error": pa.string(), "folder": pa.string()}
    return pa.schema(first | numbers | last, metadata={"format": "1"})


def _to_parquet(table: pa.Table) -> bytes:
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()
