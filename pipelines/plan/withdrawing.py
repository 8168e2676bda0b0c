"""Taking back the results that should never have been made."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

import pyarrow.compute as pc

from pipelines.archive.exclusion import excluded
from pipelines.archive.listing import Archive
from pipelines.output.ledger.table import WITHDRAWN, Row
from pipelines.output.output import Output
from pipelines.output.runs.summary import Failure
from pipelines.plan.corrections import Remedy, due, present_revision
from pipelines.spec import SceneSpec


def withdrawn_rows(archive: Archive, output: Output) -> Iterator[Row]:
    """Those that a correction takes back now. The summary names those of earlier runs too."""
    config, ledger, summary = output.config, output.ledger, output.summary
    is_old = pc.less(ledger.column("revision"), present_revision())
    places = pc.indices_nonzero(is_old.combine_chunks())  # With no chunk, pyarrow 23 crashes.
    orphans = {scene for scene, _ in summary.orphans}
    names = zip(ledger.column("scene").take(places).to_pylist(), places.to_pylist(), strict=True)
    unpaired = (
        place for name, place in names if name not in archive.pairing.scenes and name not in orphans
    )
    summary.withdrawn, scenes_with = [], cache(partial(_scenes_by_source, archive))
    for row in ledger.rows(unpaired):
        if not archive.selection.covers(row):
            continue
        is_whole = all(key in archive.files for key in row["sources"])
        is_ours = row["task"] == config.task and not excluded(row["sources"], config.exclude)
        if row["status"] == "ok" and is_whole and is_ours:
            today = {name for key in row["sources"] for name in scenes_with().get(key, ())}
            found = row | {"joined_today": list(map(archive.describe, today))}
            for correction in due(SceneSpec.from_json(row["spec"]), found, Remedy.WITHDRAW)[:1]:
                row |= {"status": WITHDRAWN, "error": correction.reason, "raster": None}
                yield row
        if row["status"] == WITHDRAWN:
            summary.withdrawn.append(Failure(row["scene"], row["label"], row["error"]))


def _scenes_by_source(archive: Archive) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, keys in archive.pairing.scenes.items():
        for key in keys:
            names[key].append(name)
    return names
