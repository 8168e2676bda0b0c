"""For each kind of doubt, a few of its newest scenes in pictures that show what is wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow.compute as pc

from fusion.quality.health import Doubt
from fusion.sources.display import jpeg_within, shrunk_picture
from fusion.sources.source import Image
from fusion.tasks import task_named
from pipelines.report.findings.problems import Case, one_cause
from pipelines.report.findings.rows import Rows
from pipelines.report.folder import Folder
from pipelines.report.pictures.views import Layer, Viewer, Views
from pipelines.words import natural_order

_MOST_SCENES, _MOST_OF_A_DOUBT = 8, 3
_MOST_CANDIDATES = 200
_SIDE, _MOST_JPEG_BYTES = 900, 200_000
_EDGE_PERCENTILE = 98
_TOO_BRIGHT, _TOO_DARK = (255, 40, 40), (40, 110, 255)


class Panel(NamedTuple):
    caption: str
    url: str


class Evidence(NamedTuple):
    doubt: str
    scene: str
    panels: list[Panel]
    clip: str | None
    """The address of the result, where that is a clip."""
    remarks: list[str]


def gather_evidence(
    doubts: Mapping[str, Sequence[Case]], rows: Rows, viewer: Viewer, folder: Folder
) -> list[Evidence]:
    """Every doubt gets a scene before any gets a second, and so does every camera."""
    newest = {
        code: [case.name for case in one_cause(code, cases).cases[:_MOST_CANDIDATES]]
        for code, cases in doubts.items()
    }
    found = rows.of_scenes(["scene", "camera"], set(chain(*newest.values())))
    cameras = dict(zip(*found.to_pydict().values(), strict=True))
    each = [
        [(code, scene) for scene in _across_cameras(scenes, cameras)[:_MOST_OF_A_DOUBT]]
        for code, scenes in newest.items()
    ]
    chosen = list(filter(None, chain(*zip_longest(*each))))[:_MOST_SCENES]
    before = {
        scene: _scene_before(rows, scene, cameras[scene])
        for code, scene in chosen
        if code == Doubt.FROZEN and cameras[scene]
    }
    viewer.prepare([*(scene for _, scene in chosen), *filter(None, before.values())])

    evidence = []
    for code, scene in chosen:
        if views := viewer.doubted(scene, code):
            earlier = before.get(scene) if code == Doubt.FROZEN else None
            pictures = _pictures(code, views, viewer.doubted(earlier) if earlier else None)
            panels = [Panel(caption, _stored(picture, folder)) for caption, picture in pictures]
            remarks = views.warnings + views.remarks
            evidence.append(Evidence(code, scene, panels, views.clip, remarks))
    return evidence


def _across_cameras(scenes: Sequence[str], cameras: Mapping[str, str | None]) -> list[str]:
    by_camera = defaultdict(list)
    for scene in scenes:
        by_camera[cameras[scene]].append(scene)
    return list(filter(None, chain(*zip_longest(*by_camera.values()))))


def _scene_before(rows: Rows, scene: str, camera: str | None) -> str | None:
    """The last earlier still of the camera that has a source in common with it."""
    names = ["scene", "camera", "pixel_hashes"]
    own = rows.read(names, (pc.field("camera") == camera) & pc.field("pixel_hashes").is_valid())
    hashes = pc.list_flatten(own.filter(pc.field("scene") == scene)["pixel_hashes"])
    owners = own["scene"].take(pc.list_parent_indices(own["pixel_hashes"]))
    alike = owners.filter(pc.is_in(pc.list_flatten(own["pixel_hashes"]), hashes)).to_pylist()
    earlier = (name for name in alike if natural_order(name) < natural_order(scene))
    return max(earlier, key=natural_order, default=None)


def _pictures(code: str, views: Views, earlier: Views | None) -> Iterator[tuple[str, Image]]:
    sources = _sources(views.whole or views.detail)
    if code in (Doubt.MISALIGNED, Doubt.UNRELATED, Doubt.OUT_OF_SYNC) and len(sources) > 1:
        # A few pixels of a large scene show only at full resolution.
        first, *_, last = _sources(views.detail) or sources
        caption = f"Edges of {first.name} in red, and of {last.name} in cyan: white if they agree"
        yield caption, _edges_together(first.picture, last.picture)
    if earlier and (pairs := list(zip(_sources(earlier.whole), sources, strict=False))):
        then, now = min(pairs, key=_difference)
        yield f"{then.name} in {earlier.scene}", then.picture
        yield f"{now.name} in this scene: the same pixels", now.picture
        return
    if code == Doubt.FROZEN and task_named(views.task).is_stack and len(sources) > 2:
        sources = list(min(pairwise(sources), key=_difference))
    for source in sources:
        if code == Doubt.CLIPPED:
            yield f"{source.name}: red above its range, blue below", _marked(source.picture)
        else:
            yield source.name, source.picture
    result = next((layer for layer in views.whole if layer.row), None)
    if result and not views.clip:
        yield f"The result of {result.name}", result.picture


def _sources(layers: Sequence[Layer]) -> list[Layer]:
    return [layer for layer in layers if layer.row is None]


def _difference(pair: tuple[Layer, Layer]) -> float:
    first, second = (cv2.resize(_grey(layer.picture), (64, 64)) for layer in pair)
    return float(np.abs(first - second).mean())


def _edges_together(first: Image, second: Image) -> Image:
    red = _edges(first)
    cyan = cv2.resize(_edges(second), red.shape[::-1])
    return np.dstack([red, cyan, cyan])


def _edges(picture: Image) -> Image:
    grey = cv2.GaussianBlur(_grey(shrunk_picture(picture, _SIDE)), (0, 0), 1)
    strength = np.hypot(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    strong = max(float(np.percentile(strength, _EDGE_PERCENTILE)), 1)
    return (255 * np.minimum(strength / strong, 1) ** 1.5).astype(np.uint8)


def _marked(picture: Image) -> Image:
    marked = np.broadcast_to(picture, (*picture.shape[:2], 3)).copy()
    marked[(picture == 255).all(axis=2)] = _TOO_BRIGHT
    marked[(picture == 0).all(axis=2)] = _TOO_DARK
    return marked


def _grey(picture: Image) -> Image:
    return picture.mean(axis=2, dtype=np.float32)


def _stored(picture: Image, folder: Folder) -> str:
    return folder.put(
        "picture", "jpg", jpeg_within(shrunk_picture(picture, _SIDE), _MOST_JPEG_BYTES)
    )
