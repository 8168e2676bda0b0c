"""When a scene was taken, before it is fused."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pipelines.archive.contents import Contents
from pipelines.archive.names.times import read_time
from pipelines.archive.timelines.containers import clip_times
from pipelines.formats import open_picture
from pipelines.formats.kinds import is_clip
from pipelines.formats.picture import HEADER_ONLY
from pipelines.spec import SceneSpec
from pipelines.storage import File, Store
from pipelines.times import as_datetime, as_seconds
from pipelines.words import without_extension


class Told(NamedTuple):
    time: datetime | None
    has_clock: bool = True


def told_time(scene: SceneSpec) -> Told:
    """As its names or its catalogue say."""
    parts = scene.sources[scene.options.task.template].parts
    said = ((part.catalogued and part.catalogued.taken_at) or part.taken_at for part in parts)
    time = scene.taken_at or next(filter(None, said), None)
    return Told(time) if time else time_in_names(scene.name, scene.keys)


def time_in_names(scene: str, keys: Sequence[str]) -> Told:
    for path in (without_extension(keys[-1]), scene):
        if found := read_time(path, may_be_counter=True):
            return Told(as_datetime(found.start), found.has_clock)
    return Told(None)


def times_in_files(
    scenes: Sequence[SceneSpec], store: Store, contents: Contents
) -> dict[str, datetime]:
    """By scene, where EXIF or a clip's container tells."""
    files = {}
    for scene in scenes:
        key = scene.sources[scene.options.task.template].parts[0].key
        files[scene.name] = File(store, key, scene.listed[key].size, scene.listed[key].version)
    found = contents.ask(taken_at, files.values()).given
    return {name: as_datetime(at) for name, file in files.items() if (at := found.get(file.key))}


def taken_at(file: File) -> float | None:
    if is_clip(file.key):
        return clip_times(file).created
    time = open_picture(file, HEADER_ONLY).capture.taken_at
    return as_seconds(time) if time else None
