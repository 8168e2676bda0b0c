"""Counting the doubts of a run's scenes, whether it fused them or found them current."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.listing import Archive
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.summary import RunSummary


def count_doubts(ledger: Ledger, archive: Archive, summary: RunSummary) -> set[str]:
    """Put the counts in the summary, and return the doubtful scenes."""
    rows = [
        row
        for batch in ledger.batches(["scene", "label", "doubts"])
        for row in batch.filter(pc.greater(pc.list_value_length(batch["doubts"]), 0)).to_pylist()
        if row["label"] in summary.settings
    ]
    names = pa.array([row["scene"] for row in rows], pa.string())
    scenes = archive.outline.filter(pc.field("scene").isin(names))
    origins = dict(zip(scenes["scene"].to_pylist(), origins_of(scenes).to_pylist(), strict=True))
    rows = [row for row in rows if row["scene"] in origins]
    by_camera: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        by_camera[origins[row["scene"]]].update(row["doubts"])
    summary.doubtful = len(rows)
    summary.doubts = dict(sum(by_camera.values(), Counter()).most_common())
    summary.doubts_by_camera = {name: dict(by_camera[name]) for name in sorted(by_camera)}
    return set(origins)
