"""The two pictures of a camera that could not be aligned, for the user to match points in."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow.compute as pc

from fusion.engine.tiles import whole
from fusion.quality.health import Doubt
from fusion.sources.display import Stretch, jpeg_within, read_within
from fusion.sources.source import Source
from fusion.tasks import INFRARED_VISIBLE
from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.tallies import ORIGIN_COLUMNS
from pipelines.report.findings.problems import Case
from pipelines.report.findings.rows import Rows
from pipelines.report.folder import Folder
from pipelines.report.pictures.views import Viewer

_DOUBTS = Doubt.MISALIGNED, Doubt.UNRELATED
_MOST_CAMERAS = 6
_SIDE, _MOST_JPEG_BYTES = 1920, 600_000


class Original(NamedTuple):
    url: str
    width: int
    height: int
    """Of the source, in whose pixels the points are given. Its picture may be smaller."""


class Pair(NamedTuple):
    scene: str
    camera: str | None
    visible: Original
    infrared: Original


def pairs_to_match(
    doubts: Mapping[str, Sequence[Case]], rows: Rows, viewer: Viewer, folder: Folder
) -> list[Pair]:
    """The newest scene of each camera or folder. What lies on a map is placed by that."""
    cases = sorted(chain(*(doubts.get(code, ()) for code in _DOUBTS)), key=lambda c: c.since)
    found = rows.of_scenes([*ORIGIN_COLUMNS, "task", "crs"], (case.name for case in cases))
    found = found.filter((pc.field("task") == INFRARED_VISIBLE.name) & pc.field("crs").is_null())
    if not len(found):
        return []
    origins = dict(zip(found["scene"].to_pylist(), origins_of(found).to_pylist(), strict=True))
    newest = {origins[case.name]: case.name for case in cases if case.name in origins}
    viewer.prepare(scenes := list(newest.values())[-_MOST_CAMERAS:])
    return [
        Pair(views.scene, views.camera, *(_stored(each, folder) for each in views.originals[::-1]))
        for views in (viewer.doubted(scene, *_DOUBTS) for scene in scenes)
        if views and len(views.originals) == 2
    ]


def _stored(source: Source, folder: Folder) -> Original:
    """Stretched, since a night's picture shows few corners as it is."""
    pixels = read_within(source, whole(source.shape), _SIDE)
    jpeg = jpeg_within(Stretch.of(pixels, None).show(pixels), _MOST_JPEG_BYTES)
    return Original(folder.put("picture", "jpg", jpeg), *source.shape[::-1])
