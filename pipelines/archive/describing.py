"""From the keys that pairing chose to the scene's description. Names are read here, once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from pipelines.archive.draft import Timeline
from pipelines.archive.layouts.recordings import timed_segment
from pipelines.config.sources import SourceOptions
from pipelines.errors import StorageError
from pipelines.formats.kinds import is_clip
from pipelines.formats.picture import Description
from pipelines.formats.raster.pointers import is_pointer, read_pointer
from pipelines.formats.raster.sidecars import sidecar_names
from pipelines.readers import code_of, identify, readers, sensor_of
from pipelines.readers.bands import band_of
from pipelines.readers.interface import TILE, FileInfo
from pipelines.spec import ABSENT, CLOUDS, INCIDENCE, METADATA, Part, SceneSpec, SourceSpec, Tile
from pipelines.storage import File, Store, Stored, stat
from pipelines.words import skips_a_number, without_extension

Find = Callable[[str], Stored | None]


def describe_scene(
    name: str,
    keys: Sequence[str],
    files_per_role: Sequence[int],
    options: SourceOptions,
    find: Find,
    *,
    root: str = "",
    timeline: Timeline | None = None,
    catalogued: Mapping[str, Description | None] = {},
    named: Mapping[str, Sequence[str]] = {},
    camera: str | None = None,
    sensor: str | None = None,
    taken_at: datetime | None = None,
    is_plain: bool = False,
    is_thinned: bool = False,
) -> SceneSpec:
    """`find` tells which files there are, and `named` which of them each VRT names.

    `root` is the input's location, which may be what names the product. Where a scene `is_plain`,
    no companion is sought. Where --exclude has thinned it, a gap in its frames is meant.
    """
    task, parts = options.task, [_part(key, root, catalogued.get(key)) for key in keys]
    if not is_plain:
        parts = [with_companions(part, options, find, named.get(part.key, ())) for part in parts]
    if is_clip(keys[-1]):
        parts = _timed(parts, timeline)
    counts, remaining = files_per_role or [1] * len(keys), iter(parts)
    roles = zip(task.roles * len(keys), counts, strict=False)
    read = {*keys, *(key for part in parts for key in part.sidecars)}
    return SceneSpec(
        name,
        tuple([SourceSpec(role, tuple(islice(remaining, count))) for role, count in roles]),
        options,
        camera,
        sensor or sensor_of(keys[-1]),
        taken_at,
        is_timeline=timeline is not None,
        is_spare=bool(timeline and timeline.is_spare),
        lacks_frames=task.is_stack and not is_thinned and skips_a_number(keys),
        listed={key: find(key) or ABSENT for key in read},
    )


def describe_files(files: Sequence[Store], options: SourceOptions) -> SceneSpec:
    """Of files that no listing found. Those beyond the roles are more bands of the last one.

    Its keys are locations. What a VRT names must lie in the VRT's folder.
    """
    known, named = {file.address: stat(file, "") for file in files}, {}
    for file in (file for file in files if is_pointer(file.url)):
        folder, inside = file.url[: file.url.rfind("/") + 1], read_pointer(File.at(file)).named
        beside = (each for each in inside.values() if each.startswith(folder))
        named[file.address] = [file.beside(each).address for each in beside]

    def find(location: str) -> Stored | None:
        with suppress(StorageError):
            known[location] = known.get(location) or stat(Store.at(location), "")
        return known.get(location)

    counts = () if options.task.is_stack or len(files) <= 2 else (1, len(files) - 1)
    keys = [file.address for file in files]
    return describe_scene("", keys, counts, options, find, named=named)


def with_companions(part: Part, options: SourceOptions, find: Find, named: Sequence[str]) -> Part:
    """With the other files that its image is read with. All are told by their names alone."""
    info = (sensor_of(part.key) and identify(part.key)) or FileInfo(part.key)
    asked = [info.reader] if info.reader else [n for n, r in readers().items() if r.takes_renamed]
    unwanted = {METADATA: options.units == "stored", CLOUDS: options.clouds == "ignore"}
    unwanted[INCIDENCE] = not options.dem
    found = {f"part {number}": key for number, key in enumerate(named) if find(key)}
    reader, missing = part.reader, None
    offers = [(None, sidecar_names(part.key)), *((n, readers()[n].companions(info)) for n in asked)]
    for offerer, kinds in offers:
        for kind, names in kinds.items():
            if kind in found or unwanted.get(kind):
                continue
            if key := next(filter(find, names), None):
                found[kind], reader = key, offerer if kind == METADATA else reader
            elif kind == METADATA and info.reader and names:
                missing = names[0].rpartition("/")[2]
    mask = (found[CLOUDS], str(code_of(found[CLOUDS]))) if CLOUDS in found else None
    mask = (part.catalogued and part.catalogued.cloud_mask) or mask
    return replace(part, reader=reader, companions=found, cloud_mask=mask, missing_metadata=missing)


def _part(key: str, root: str, catalogued: Description | None) -> Part:
    info = identify(
        key.partition("?")[0] if key.startswith(("http://", "https://")) else key
    ) or FileInfo(key)
    if not (taken_at := info.taken_at) and root and (whole := identify(f"{root}/{key}")):
        info, taken_at = whole, whole.taken_at
    band, cells = band_of(key), TILE.findall(key)
    tile = Tile(TILE.sub("", key), *map(int, cells[-1])) if cells else None
    fill = info.product.fill if band and not info.is_extra else None
    sensor = info.product.sensor
    return Part(key, info.reader, sensor, band, tile, taken_at, fill=fill, catalogued=catalogued)


def _timed(parts: list[Part], timeline: Timeline | None) -> list[Part]:
    """As their timeline says, or else as their own names do, if each has a time."""
    named = [timed_segment(part.key, without_extension(part.key)) for part in parts]
    lengths = [own[1].end - own[1].start if own and own[1].end else None for own in named]
    if not timeline:
        starts = [found[1].start for found in named if found]
        if len(starts) < len(parts):
            return parts
        timeline = Timeline(tuple(start - starts[-1] for start in starts[:-1]))
    latest = {len(parts) - 2: timeline.has_latest_other, len(parts) - 1: timeline.is_latest}
    return [
        replace(part, start=start, seconds=lengths[number], is_latest=latest.get(number, False))
        for number, (part, start) in enumerate(zip(parts, (*timeline.starts, 0.0), strict=True))
    ]
