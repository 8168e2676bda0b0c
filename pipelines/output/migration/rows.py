"""Giving the rows of releases 0.1 and 0.2 their revision, their spec and their cures."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from fusion.quality.health.cures import Cure
from fusion.sources.resampling import Affine
from fusion.tasks import task_named
from pipelines.archive.describing import describe_scene
from pipelines.archive.draft import Timeline
from pipelines.archive.pairing import pair_by_layout
from pipelines.config.sources import SourceOptions
from pipelines.config.video import Clocks
from pipelines.errors import MissingError
from pipelines.formats.raster.pointers import is_pointer
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.overlay import Overlay
from pipelines.output.ledger.table import Row
from pipelines.output.migration.secrets import row_without_secrets
from pipelines.output.runs.records import record_key
from pipelines.spec import ABSENT, SceneSpec
from pipelines.storage import Store

_SAID_IF_CURED = {Cure.FILL: "was taken for nodata", Cure.PALETTE: "turned back into heat"}


def migrated_rows(table: Ledger | Overlay, output: Store, input: str = "") -> Iterator[Row]:
    """`input` is the last that the ledger names."""
    record_of = cache(partial(_record, output))
    options_of = cache(partial(_options, record_of))
    for batch in (
        table.batches(table.schema.names) if table.select(["revision"])[0].null_count else ()
    ):
        for row in batch.filter(batch["revision"].is_null()).to_pylist():
            options = options_of(row["run"], row["task"], row["camera"], row["sensor"])
            revision = 1 if row["source_versions"] is None else 2
            spec = _spec(row, options).to_json()
            inputs = input, record_of(row["run"]).get("input", "")
            added = {"revision": revision, "spec": spec, "mended": row["mended"] or _cures(row)}
            yield row_without_secrets(row, inputs) | added


def _cures(row: Row) -> list[Cure] | None:
    """Release 0.2 told of them only in its warnings."""
    said = "\n".join(row["warnings"] or ())
    return [cure for cure, words in _SAID_IF_CURED.items() if words in said] or None


def _spec(row: Row, options: SourceOptions) -> SceneSpec:
    keys, counts, beside = row["sources"], row["files_per_role"], row["sidecars"] or []
    if counts is None and len(keys) > 2 and not options.task.is_stack:
        paired = pair_by_layout(keys, options.task.roles).files_per_role.values()
        counts = next(iter(paired), (1, len(keys) - 1))
    starts = row["segment_starts"]
    return describe_scene(
        row["scene"],
        keys,
        tuple(counts or ()),
        options,
        dict.fromkeys([*keys, *beside], ABSENT).get,
        timeline=None if starts is None else Timeline(tuple(starts)),
        named=dict.fromkeys(filter(is_pointer, keys), beside),
        camera=row["camera"],
        taken_at=row["taken_at"],
    )


def _record(store: Store, run: str) -> dict[str, Any]:
    """Where a run's sources lay, and how it read them."""
    with suppress(ValueError, MissingError):  # Then the report shows them as by default.
        record = json.loads(store.read(record_key(run)))
        return {name: record[name] for name in record.keys() & {"input", "reading", "own_reading"}}
    return {}


def _options(record_of: Any, run: str, task: str, camera: str, sensor: str) -> SourceOptions:
    own = record_of(run).get("own_reading", {})
    said = own.get(camera) or own.get(sensor) or record_of(run).get("reading", {})
    ranges, bands, nodata, palettes, masks = (
        said.get(name) or {} for name in ("ranges", "bands", "nodata", "palettes", "masks")
    )
    nodata = {role: float(value) for role, value in nodata.items()}
    marked = task_named(task, mark_warm=said.get("marks_warm", False))
    options = SourceOptions.checked(marked, ranges, None, bands, nodata, palettes, masks)
    if isinstance(register := said.get("register"), list):
        register = Affine(*register[0], *register[1])
    return replace(
        options,
        preparation=replace(options.preparation, register=register),
        clouds="mask" if said.get("masks_clouds") else "keep",
        clocks=Clocks(*said["clocks"]) if "clocks" in said else Clocks(are_read=False),
    )
