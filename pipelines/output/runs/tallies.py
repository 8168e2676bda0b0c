"""What became of each camera's scenes in a run. The summary's other counts are of results."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.summary import RunSummary, Tally

Batches = Callable[[Sequence[str]], Iterable[pa.RecordBatch]]
ORIGIN_COLUMNS = ["scene", "camera", "sensor"]


def tally(batches: Batches, run: RunSummary, adopted: Collection[str] = ()) -> dict[str, Tally]:
    """By camera, from the rows that the run left. A scene that fails under any label is failed.

    The rows of `adopted` scenes bear the run's name, though it did not make them.
    """
    tallies: dict[str, Tally] = defaultdict(Tally)
    if not (run.fused or run.scored or run.failures):
        return {}
    failures = pa.array({failure.scene for failure in run.failures}, pa.string())
    copies, parts = pa.array(adopted, pa.string()), []
    for batch in batches([*ORIGIN_COLUMNS, "run", "doubts"]):
        is_failed = pc.is_in(batch["scene"], failures)
        is_made = pc.and_(pc.equal(batch["run"], run.run), bool(run.fused or run.scored))
        is_made = pc.and_not(is_made, pc.is_in(batch["scene"], copies))
        rows = batch.append_column("failed", is_failed).filter(pc.or_(is_made, is_failed))
        doubtful = pc.greater(pc.list_value_length(rows["doubts"]).fill_null(0), 0)
        columns = {"scene": rows["scene"], "origin": origins_of(rows), "failed": rows["failed"]}
        parts.append(pa.table(columns | {"doubtful": doubtful}))
    if not parts:
        return {}
    scenes = pa.concat_tables(parts).group_by(["scene", "failed"])
    scenes = scenes.aggregate([("origin", "max"), ("doubtful", "any")])
    kinds = scenes.group_by(["origin_max", "failed", "doubtful_any"]).aggregate([([], "count_all")])
    for kind in kinds.to_pylist():
        counts, count = tallies[kind["origin_max"]], kind["count_all"]
        if kind["failed"]:
            counts.failed += count
        else:
            counts.fused += count
            counts.doubtful += count * kind["doubtful_any"]
    return dict(sorted(tallies.items()))
