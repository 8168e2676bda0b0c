"""Taking the metrics of a result, on 8-bit luminance within each source's range."""

import math
import mmap
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.engine.colour import luminance
from fusion.engine.tiles import cut_tiles
from fusion.errors import InputError
from fusion.methods.pansharpen.indices import Sums
from fusion.methods.pansharpen.quality import added, scored_squares, scores_of, square_sums
from fusion.quality.metrics import GREY_METRICS, METRICS, measure, select_metrics
from fusion.scene.scene import Scene
from fusion.sources.ranges import Range, nominal_range
from fusion.sources.source import Image, Source, as_source, survey_regions

Scores = dict[str, float | None]

_TILE_SIDE = 1024
_GREY_LEVELS = Range(0, 255)
_MOST_BYTES_IN_MEMORY = 160 * 2**20


def score_scene(
    scene: Scene, fused: ArrayLike | Source, metrics: Iterable[str], sums: Sums | None = None
) -> Scores:
    """Score over the valid pixels. A sharpened scene also gets `ergas` and `sam`.

    `sums` are those of all its scored squares, where they were taken as it was fused.
    """
    result, metrics = as_source(fused, "the fused image"), select_metrics(metrics)
    scene = scene.enlarged(max(result.shape[0] // scene.shape[0], 1))
    if result.shape != scene.shape:
        raise InputError(f"the fused image has the shape {result.shape}, not {scene.shape}")
    if not metrics:
        return {}
    value_range = range_of_result(scene, result)
    scores: Scores = dict.fromkeys(metrics)
    if not scores.keys().isdisjoint(GREY_METRICS):
        scores |= _grey_scores(scene, result, value_range, metrics)
    if scene.task.sharpens and result.bands == scene.bands:
        if sums is None:
            squares = scored_squares(scene.shape)
            sums = added(square_sums(scene, s, result.read(s), value_range) for s in squares)
        sharpness = scores_of(sums)
        scores |= {n: sharpness[n] for n in (*metrics, "ergas", "sam") if n in sharpness}
    return scores


def _grey_scores(
    scene: Scene, result: Source, value_range: Range, metrics: Sequence[str]
) -> Scores:
    has_gaps = False
    side = min(_TILE_SIDE, scene.largest_side // 2) if scene.task.is_stack else _TILE_SIDE
    colours = 3 if result.bands == 3 and any(METRICS[name].sees_colour for name in metrics) else 0
    with _scratch((colours + len(scene.sources) + 2, *scene.shape)) as scratch:
        bands, planes = scratch[:colours], scratch[colours:]
        for region, _ in cut_tiles(scene.shape, side):
            (values, known), window = result.read(region), scene.read_on_grid(region)[1]
            valid = window.valid if known is None else window.valid & known
            grey = luminance(unit := value_range.to_unit(values))
            if colours:
                bands[:, *region] = _as_levels(unit).transpose(2, 0, 1)
            planes[:, *region] = [*map(_as_levels, [*window.planes, grey]), valid]
            has_gaps |= not valid.all()
        mask = planes[-1].view(bool) if has_gaps else None
        in_colour = bands.transpose(1, 2, 0) if colours else None
        return measure(list(planes[:-2]), planes[-2], metrics, mask, in_colour)


def score_frames(frames: Iterable[tuple[Scene, Image]], metrics: Sequence[str]) -> Image:
    """For each metric, the sum over the frames that define it, and their count."""
    totals = np.zeros((2, len(metrics)))
    for scene, picture in frames:
        values = np.array(list(score_scene(scene, picture, metrics).values()), float)
        totals += np.where(np.isnan(values), 0, values), ~np.isnan(values)
    return totals


def mean_score(total: Image) -> float | None:
    return float(total[0] / total[1]) if total[1] else None


def _as_levels(plane: NDArray[np.float32]) -> Image:
    return _GREY_LEVELS.from_unit(plane, np.dtype(np.uint8))


def range_of_result(scene: Scene, result: Source) -> Range:
    """The template's range, unless the result was plainly stored on the scale of another dtype."""
    if result.dtype == scene.dtype:
        return scene.value_range
    samples = (result.read(region).values for region in survey_regions(result.shape))
    same_units = result.dtype.kind in "fi" and any((values > 2).any() for values in samples)
    return scene.value_range if same_units else nominal_range(result.dtype)


@contextmanager
def _scratch(shape: tuple[int, ...]) -> Iterator[NDArray[np.uint8]]:
    """An array that lives on disk if it is large, with only its recent pages in memory."""
    size = math.prod(shape)
    if size <= _MOST_BYTES_IN_MEMORY:
        yield np.empty(shape, np.uint8)
        return
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        pages, done = mmap.mmap(file.fileno(), size), threading.Event()

    def release_pages() -> None:
        while not done.wait(0.1):
            pages.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release_pages, daemon=True).start()
    try:
        yield np.frombuffer(pages, np.uint8).reshape(shape)
    finally:
        done.set()
