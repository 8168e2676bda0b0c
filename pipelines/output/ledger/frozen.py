"""Doubting the stills that repeat a camera's picture. A worker sees one scene, so it cannot."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusion.quality.health import NOTHING_SHOWN, Doubt, codes_of
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.words import natural_order


def newly_frozen(ledger: Ledger, run: str) -> list[Row]:
    """The rows that repeat a source of an earlier scene and do not say so, as they should be."""
    table = ledger.select(["scene", "label", "camera", "doubts", "pixel_hashes"])
    repeats = sorted({row for label in table["label"].unique() for row in _repeats(table, label)})
    doubts = table["doubts"].take(np.array(repeats, int)).to_pylist()
    new = [row for row, own in zip(repeats, doubts, strict=True) if Doubt.FROZEN not in own]
    return [
        row | {"doubts": codes_of([*row["doubts"], Doubt.FROZEN]), "run": run}
        for row in ledger.rows(new)
    ]


def _repeats(table: pa.Table, label: pa.Scalar) -> Iterator[int]:
    """Positions in the table. Only the few rows whose hash is not alone become Python objects."""
    own = pc.indices_nonzero(pc.equal(table["label"], label).combine_chunks())
    lists = table["pixel_hashes"].take(own).combine_chunks()
    hashes, rows = lists.flatten().to_numpy(), own.take(pc.list_parent_indices(lists)).to_numpy()
    _, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_shared = (counts[kinds] > 1) & (hashes != NOTHING_SHOWN)
    rows, alike = rows[is_shared], defaultdict(set)
    cameras, scenes = (table[name].take(rows).to_pylist() for name in ("camera", "scene"))
    for picture, row, camera, scene in zip(hashes[is_shared], rows, cameras, scenes, strict=True):
        alike[camera, picture].add((scene, int(row)))
    for sharers in alike.values():
        _, *later = sorted(sharers, key=lambda sharer: natural_order(sharer[0]))
        yield from (row for _, row in later)
