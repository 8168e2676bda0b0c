"""Which stored results of satellite products were read wrongly. Each is a correction's test."""

import json
from datetime import timedelta

from pipelines.archive.layouts.visits import MOST_DAYS_APART
from pipelines.formats.picture import Band
from pipelines.formats.raster.cloud_masks import OUTLINES
from pipelines.formats.raster.pointers import is_pointer
from pipelines.formats.raster.sidecars import DIMAP_RPC
from pipelines.output.ledger.table import Row
from pipelines.readers import is_extra, readers
from pipelines.spec import METADATA, SceneSpec


def has_other_offset(spec: SceneSpec, row: Row) -> bool:
    stored, said = _stored_bands(row), _catalogued_band(spec)
    return bool(stored and said and stored[0].scale != 1 and stored[0].offset != said.offset)


def has_unverified_offset(spec: SceneSpec, row: Row) -> bool:
    is_raised = [band[2:4] for band in _stored_bands(row)[:1]] == [(1e-4, -0.1)]
    return is_raised and spec.options.task.sharpens and METADATA not in spec.parts[-1].companions


def lacks_known_scale(spec: SceneSpec, row: Row) -> bool:
    """Its row says why it had none."""
    part, said = spec.parts[-1], " ".join(row["warnings"])
    is_presumed = part.reader and readers()[part.reader].presume(part).bands
    is_known = is_presumed or METADATA in part.companions or _catalogued_band(spec)
    is_doubled = part.companions.get(METADATA, "").endswith("XML") and "metadata is of" in said
    return bool(is_doubled or (is_known and "has no scale" in said))


def misread_dimap(spec: SceneSpec, row: Row) -> bool:
    """Its fill was fused and its clouds surveyed, or world files in pixels left it no place."""
    beside = spec.parts[-1].companions
    return is_pointer(beside.get(METADATA, "")) or (DIMAP_RPC in beside and not row["footprint"])


def misread_clouds(spec: SceneSpec, row: Row) -> bool:
    """A mask that was not read is an error only where clouds were to be masked."""
    masks = dict(part.cloud_mask for part in spec.parts if part.cloud_mask)
    is_misread = any(masks.get(key) == "udm2" for key in row["sidecars"] or ())
    is_unread = spec.options.clouds == "mask" and {OUTLINES, "classi"} & {*masks.values()}
    return bool(is_misread or is_unread)


def is_blend_with_unit(spec: SceneSpec, row: Row) -> bool:
    task = spec.options.task
    return not (task.sharpens or task.is_stack) and any(band.unit for band in _stored_bands(row))


def has_other_radar(spec: SceneSpec, row: Row) -> bool:
    """It lacked a slice of its pass, or is now too far away in time."""
    radar = {part.key for part in spec.sources[0].parts}
    return spec.sources[0].role == "sar" and not radar <= {*row["sources"]}


def is_of_extras(spec: SceneSpec, row: Row) -> bool:
    return any(map(is_extra, spec.keys))


def is_of_distant_days(spec: SceneSpec, row: Row) -> bool:
    radar, optical = spec.parts[0].taken_at, spec.parts[-1].taken_at
    is_distant = radar and optical and abs(radar - optical) > timedelta(MOST_DAYS_APART)
    return spec.sources[0].role == "sar" and bool(is_distant)


def _stored_bands(row: Row) -> list[Band]:
    return [Band(**band) for band in json.loads(row["raster"] or "{}").get("bands", ())]


def _catalogued_band(spec: SceneSpec) -> Band | None:
    """The result's first, if a catalogue gives it a scale."""
    said = spec.sources[-1].parts[0].catalogued
    is_told = said and said.bands and (len(said.bands) == 1 or not spec.options.bands)
    return said.bands[0] if said and is_told and said.bands[0].scale != 1 else None
