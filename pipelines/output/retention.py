"""Telling retention from an input that is not mounted, before anything is pruned."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePosixPath
from posixpath import dirname

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.listing import Archive
from pipelines.archive.names.images import is_hidden
from pipelines.archive.names.times import read_time
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.output.runs.deliveries import WHOLE_ARCHIVE, origins_of
from pipelines.storage import LOCAL_VERSION

_SHARE = 0.1
"""Of a camera's scenes: so many may be kept past their time, and so many deleted before it."""
_FEW, _MANY = 2, 100
"""Up to so many scenes are never much, and more than so many always are."""
_HOUR_NS = 3600 * 10**9


def why_not_retention(
    ledger: Ledger, archive: Archive, gone: Mapping[str, Sequence[str]]
) -> str | None:
    """`gone` has the sources that each scene misses."""
    keys = {key for missing in gone.values() for key in missing}
    reasons = chain(_unmounted_folders(archive, keys), _untimely_losses(ledger, archive, gone))
    return next(reasons, None) if gone else None


def _unmounted_folders(archive: Archive, keys: Collection[str]) -> Iterator[str]:
    folders = {dirname(key): key for key in sorted(keys)}
    for folder in filter(None, map(archive.dead_folder, folders.values())):
        yield f"{folder} held sources, and {archive.unread[folder]}"
    holding = {dirname(key) for key in archive.files if not key.startswith(".", key.rfind("/") + 1)}
    in_use = {above for folder in holding if not is_hidden(folder) for above in _down_to(folder)}
    bare = {next((each for each in _down_to(f) if each not in in_use), "") for f in folders}
    for folder in filter(archive.store.is_folder, sorted(bare - {""})):
        yield f"the folder {folder} held sources, and is empty (if that is meant, remove it)"


def _down_to(folder: str) -> list[str]:
    return [*map(str, reversed(PurePosixPath(folder).parents[:-1])), folder]


def _untimely_losses(ledger: Ledger, archive: Archive, gone: Collection[str]) -> Iterator[str]:
    """Each camera, satellite or folder may have a retention of its own."""
    present = pa.array(archive.pairing.scenes.keys() - archive.lacking, pa.string())
    scenes = _scenes(ledger)
    lost = scenes.filter(pc.field("scene").isin(pa.array(gone, pa.string())))
    left = scenes.filter(pc.field("scene").isin(present))
    delivering = origins_of(archive.outline.filter(pc.field("scene").isin(present))).unique()
    if not len(present):
        yield "every scene has gone"
    for origin in lost["origin"].unique().to_pylist():
        own, peers = (rows.filter(pc.field("origin") == origin) for rows in (lost, left))
        has_vanished = not len(peers) and origin not in delivering.to_pylist()
        if has_vanished and _is_of_camera(own.slice(0, 1).to_pylist()[0]):
            yield f"the whole camera {origin} has gone"
        elif has_vanished and origin != WHOLE_ARCHIVE and not own["sensor"][0].is_valid:
            if len(own) > 1 and _untimely(own, left, are_strangers=True):
                yield f"all of {origin} has gone, which was not the oldest"
        else:
            peers = left if has_vanished else peers
            much = min(max(_FEW, _SHARE * (len(own) + len(peers))), _MANY)
            if len(own) > much and (count := _untimely(own, peers)) > much:
                yield f"{count:,} scenes of {origin} have gone that were not its oldest"


def _is_of_camera(row: Row) -> bool:
    """A named one, or a folder of nights."""
    below = dirname(row["scene"]).removeprefix(row["origin"])
    return bool(row["camera"] or (not row["sensor"] and below.startswith("/")))


def _scenes(ledger: Ledger) -> pa.Table:
    """One row for each, with its origin and all that tells of its age."""
    parts, columns = [], ["scene", "camera", "sensor", "taken_at", "run"]
    for batch in ledger.batches([*columns, "source_versions"]):
        versions = pc.extract_regex(pc.binary_join(batch["source_versions"], " "), LOCAL_VERSION)
        padded = pc.replace_substring_regex(batch["scene"], r"\d+", "0" * 9 + r"\0")
        ages = {
            "written": pc.struct_field(versions, "time").cast(pa.int64()),
            "name": pc.replace_substring_regex(padded, r"0*(\d{10,})", r"\1"),
        }
        own = {name: batch[name] for name in columns}
        parts.append(pa.table(own | ages | {"origin": origins_of(batch)}))
    rows = pa.concat_tables(parts)
    is_first = pc.not_equal(rows["scene"][1:], rows["scene"][:-1]).to_numpy()
    return rows.filter(np.append(True, is_first))


def _untimely(lost: pa.Table, left: pa.Table, *, are_strangers: bool = False) -> int:
    """How many of the lost scenes were not among the oldest.

    Without a time for each, any other order will do. But between strangers, the order of names
    says nothing, and nor does that in which files were copied.
    """
    rows, counts = pa.concat_tables([lost, left]), []
    times, others = rows["taken_at"], [rows["written"], rows["run"], rows["name"]]
    if are_strangers:
        later = pc.add(lost["written"], _HOUR_NS)
        others = [pa.chunked_array([*later.chunks, *left["written"].chunks]), rows["run"]]
        if times.null_count:
            found = map(read_time, rows["scene"].to_pylist())
            times = pa.array([time and time.start for time in found], pa.float64())
    for order in others if times.null_count else [times]:
        if not order.null_count:
            ranks = pc.rank(order, tiebreaker="dense").to_numpy()
            as_old = np.searchsorted(np.sort(ranks[len(lost) :]), ranks[: len(lost)], side="right")
            counts.append(int(np.count_nonzero(as_old > _SHARE * len(left))))
    return min(counts)
