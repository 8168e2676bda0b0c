"""A search's table: a row for each trial."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fusion.methods.learned.trainable import Trainable
from pipelines.training.search.state import Search


def rows_of(search: Search) -> list[dict[str, Any]]:
    """Only a trial that finished has metrics: those of one that was cut short would not compare."""
    objective, verdict, rows = search.objective, search.verdict, []
    for trial in search.trials:
        journal, values = trial.journal, search.values_of(trial)
        gain = verdict.gains.get(trial.number) if verdict else None
        repeats = search.repeats_of(trial)
        rows.append(
            {
                **journal.settings,
                **(journal.best if trial.is_finished else {}),
                "trial": trial.number,
                "origin": search.space.origin(values),
                "status": journal.outcome,
                "steps": max(journal.validations, default=0),
                "best_step": journal.best_step or None,
                "early_objective": None if trial.is_finished else journal.best.get(objective),
                "repeats": [r.journal.best[objective] if r.is_finished else None for r in repeats],
                **(
                    {"gain": gain.mean, "gain_low": gain.low, "gain_high": gain.high}
                    if gain
                    else {}
                ),
                **values,
                "error": journal.error,
                "folder": search.folder.locate(trial.key),
            }
        )
    return rows


def table_file(search: Search, trainable: type[Trainable]) -> bytes:
    number, text, count = pa.float64(), pa.string(), pa.int64()
    kinds = {float: number, int: count}
    fields = trainable.Settings.fields()
    settings = dict.fromkeys((*search.space.ranges, *trainable.searched))
    columns = {
        **{"trial": count, "origin": text, "status": text, "steps": count, "best_step": count},
        **dict.fromkeys(("score", *trainable.measured(search.objective)), number),
        **{"early_objective": number, "repeats": pa.list_(number)},
        **dict.fromkeys(("gain", "gain_low", "gain_high"), number),
        **{name: kinds.get(fields[name].annotation, text) for name in settings},  # type: ignore[arg-type]
        **{"error": text, "folder": text},
    }
    schema = pa.schema(columns, metadata={"format": "2", "objective": search.objective})
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows_of(search), schema), file)
    return file.getvalue()
