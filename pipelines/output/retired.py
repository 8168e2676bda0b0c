"""Scenes that are only what retention has left of good ones, and so are neither work nor faults."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.listing import Archive
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.summary import Orphan


def without_retired(
    archive: Archive, ledger: Ledger, orphans: Sequence[Orphan], *, is_whole: bool, prunes: bool
) -> Archive:
    """A manifest still names their lost file, or they are a segment that outlasts its partner.

    The ledger remembers them, since their rows may be pruned.
    """
    scenes, counts = archive.pairing.scenes, archive.pairing.files_per_role
    lone = {name: scenes[name][0] for name in counts if counts[name] == (1, 0)}
    remains, retired = {*archive.lacking, *lone}, set(ledger.facts.get("retired", ()))
    if not (remains or retired):
        return archive
    retired = {name for name in retired if name in remains or not is_whole}
    orphaned = {orphan.scene for orphan in orphans}
    fused = _good_sources(ledger, remains | orphaned)
    outlasting = {key for name in orphaned for key in fused.get(name, ())}
    retired |= {name for name, key in lone.items() if key in outlasting and name not in fused}
    if prunes:
        retired |= archive.lacking & orphaned
    ledger.remember("retired", sorted(retired))
    left_out = pa.array(retired | (archive.lacking & orphaned & fused.keys()), pa.string())
    return replace(archive, outline=archive.outline.filter(~pc.field("scene").isin(left_out)))


def _good_sources(ledger: Ledger, scenes: set[str]) -> dict[str, list[str]]:
    asked, found = pa.array(list(scenes), pa.string()), dict[str, list[str]]()
    for batch in ledger.batches(["scene", "status", "sources"]):
        rows = batch.filter(
            pc.and_(pc.is_in(batch["scene"], asked), pc.equal(batch["status"], "ok"))
        )
        found.update(zip(rows["scene"].to_pylist(), rows["sources"].to_pylist(), strict=True))
    return found
