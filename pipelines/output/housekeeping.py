"""Finding what an output holds in vain: results without sources, and what dead runs left."""

import re
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.listing import Archive
from pipelines.config.jobs import OUTPUT_FOLDERS
from pipelines.output.ledger.claims import is_claims
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.summary import Orphan
from pipelines.storage import is_partial

STAGING = "staging"
_STAGED = re.compile(rf"{STAGING}/[0-9a-f]{{16}}(-[0-9a-f]{{16,}})+/[^/]+")


def missing_sources(ledger: Ledger, archive: Archive) -> dict[Orphan, list[str]]:
    """The results whose scene has gone, with the sources that are lost or out of reach.

    A scene that merely does not pair under today's options has lost nothing, nor has one for which
    a manifest now names another file. But a segment that was passed through alone has made way,
    once its partner has come.
    """
    scenes = archive.pairing.scenes
    present = pa.array([*scenes.keys() - archive.lacking], pa.string())
    is_absent, first = pc.invert(pc.is_in(ledger.column("scene"), present)).combine_chunks(), 0
    missing: dict[Orphan, list[str]] = {}
    columns = [*archive.selection.COLUMNS, "label", "files_per_role"]
    for batch in ledger.batches(columns) if is_absent.true_count else ():
        absent, first = batch.filter(is_absent.slice(first, len(batch))), first + len(batch)
        for row in filter(archive.selection.covers, absent.to_pylist()):
            sources, result = row["sources"], Orphan(row["scene"], row["label"])
            keys = list(filter(archive.misses, sources))
            named_since = {*scenes.get(row["scene"], ())} - {*sources}
            if row["files_per_role"] == [1, 0] and sources[0] in archive.paired:
                missing[result] = []
            elif all(key in archive.files for key in named_since) and keys:
                missing[result] = keys
    return missing


def leftovers(outputs: Iterable[str], keep_staged: Collection[str] | None) -> list[str]:
    """Half-written files, claims, and staged pieces outside the folders to keep. None keeps all.

    Only names that a run gives count: users keep files of their own in an output too.
    """
    return [
        key
        for key in outputs
        if is_claims(key)
        or (is_partial(key) and ("/" not in key or key.partition("/")[0] in OUTPUT_FOLDERS))
        or (
            keep_staged is not None
            and _STAGED.fullmatch(key)
            and key.rpartition("/")[0] not in keep_staged
        )
    ]
