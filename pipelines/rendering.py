"""From sources to the finished file and its scores."""

from collections.abc import Sequence
from typing import NamedTuple

from fusion.engine import fuse_scene, score_scene
from fusion.method import Method
from pipelines.images import Format, decode, encode
from pipelines.sources import Sources


class Rendered(NamedTuple):
    data: bytes
    suffix: str
    shape: tuple[int, ...]
    scores: dict[str, float | None]
    warnings: tuple[str, ...]


def render(
    sources: Sources, method: Method, file_format: Format | None, metrics: Sequence[str]
) -> Rendered:
    scene = sources.scene
    fused = fuse_scene(scene, method)
    encoded = encode(fused, scene.ranges[scene.task.template], sources.georeference, file_format)
    # Metrics describe the file that users get, with whatever its format lost.
    stored = fused if encoded.is_exact else decode(encoded.data, "the result").pages[0]
    scores = score_scene(scene, stored, metrics)
    warnings = (*sources.warnings, *encoded.warnings)
    return Rendered(encoded.data, encoded.suffix, fused.shape, scores, warnings)
