"""The index that the page searches: every row, in parts that are loaded only for a search.

The parts follow the runs that made the rows, so a night that adds scenes writes only its own.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.tallies import ORIGIN_COLUMNS
from pipelines.report.findings.columns import Positions, groups_of
from pipelines.report.findings.rows import Rows
from pipelines.report.findings.wording import run_number
from pipelines.report.folder import Folder, hash_of
from pipelines.report.links import is_location, link_to_result
from pipelines.storage import Store

_FORMAT = "3"
_PART_ROWS = 20_000
_PARTS_AT_ONCE = 10
_RUNS_TOGETHER = 16  # Older runs share their parts, or years of nights would be a thousand files.
_PLAIN = ["scene", "label", "run", "status", "sources", "error", "doubts", "warnings"]
_SIMPLIFIED_TO = 0.01  # Of a footprint's size.


def write_index(rows: Rows, outline: pa.Table, folder: Folder, output: Store) -> list[str]:
    """The keys of the parts. `outline` has the scene, label, status and run of every row."""
    parts = {_identity(outline.take(part), output): part for part in _parts(outline)}
    keys = {identity: folder.reuse("scenes", identity) for identity in parts}
    missing = [identity for identity, key in keys.items() if key is None]
    names = list(
        dict.fromkeys(
            [
                *_PLAIN,
                *ORIGIN_COLUMNS,
                "output",
                "kept_output",
                "mended",
                "taken_at",
                "footprint",
                "t_max_c",
            ]
        )
    )
    for start in range(0, len(missing), _PARTS_AT_ONCE):
        some = missing[start : start + _PARTS_AT_ONCE]
        positions = np.sort(np.concatenate([parts[identity] for identity in some]))
        table = rows.take(names, positions)
        for identity in some:
            part = table.take(np.searchsorted(positions, parts[identity]))
            keys[identity] = folder.put_data("scenes", _columns(part, output), identity)
    return list(filter(None, keys.values()))


def _parts(outline: pa.Table) -> Iterator[Positions]:
    runs, together = groups_of(outline, "run"), defaultdict(list)
    newest = max(map(run_number, runs), default=0) // _RUNS_TOGETHER
    for run in sorted(runs):
        age = run_number(run) // _RUNS_TOGETHER
        together[run if age == newest else age].append(runs[run])
    for groups in together.values():
        positions = np.sort(np.concatenate(groups))
        yield from np.split(positions, range(_PART_ROWS, len(positions), _PART_ROWS))


def _identity(part: pa.Table, output: Store) -> str:
    """A row never changes without taking another status, or the name of another run."""
    lines = pc.binary_join_element_wise(
        *part.select(["scene", "label", "status", "run"]).columns, "\0"
    )
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines.combine_chunks()), "\n")
    return hash_of(f"{_FORMAT} {output.url} ".encode() + text[0].as_buffer().to_pybytes())


def _columns(part: pa.Table, output: Store) -> dict[str, list[Any]]:
    columns = {name: part[name].to_pylist() for name in _PLAIN}
    columns["output"] = pc.coalesce(part["output"], part["kept_output"]).to_pylist()
    columns["camera"] = origins_of(part).to_pylist()
    columns["taken"] = pc.utf8_slice_codeunits(
        part["taken_at"].cast(pa.string()), 0, len("2026-12-25 22:00:00")
    ).to_pylist()
    if pc.any(pc.greater(pc.list_value_length(part["mended"]), 0)).as_py():
        columns["mended"] = part["mended"].to_pylist()
    if any(key and is_location(key) for key in columns["output"]):
        columns["link"] = [key and link_to_result(output, key) for key in columns["output"]]
    if part["t_max_c"].null_count < len(part):
        columns["hottest"] = part["t_max_c"].to_pylist()
    if part["footprint"].null_count < len(part):
        footprints = part["footprint"].to_pylist()
        rings = {footprint: _rings(footprint) for footprint in set(footprints) if footprint}
        columns["footprint"] = list(map(rings.get, footprints))
    return columns


def _rings(footprint: bytes) -> list[list[list[float]]]:
    """The longitudes and latitudes of its outlines. One that spans the date line has two."""
    shape = shapely.from_wkb(footprint)
    simple = shape.simplify(_SIMPLIFIED_TO * shape.area**0.5)
    return [shapely.get_coordinates(ring).round(6).tolist() for ring in shapely.get_parts(simple)]
