"""Infrared feature extraction and visual information preservation (Zhang and others, 2017).

With the infrared I, its smooth background B, the visible V and their entropies H::

    A = max(I - B, 0) + (I - V) H(I) / H(V)
    F = V + gain * max(A, 0)

The gain is at most 0.8, and less where the brightest thousandth of the picture would burn out.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.stored_names import stored_as
from fusion.engine.tiles import Shape
from fusion.method import Method, Plane, Sample, Window
from fusion.quality.metrics.histograms import bits
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import ArraySource

_SIDE, _LEAST_BLOCK = 512, 32
_MOST_BLOCK_RANGE = 0.2
_BLUR_SIDE, _BLUR_SIGMA = 9, 4.5
_BRIGHTEST_SHARE = 0.001
_MOST_GAIN = 0.8


@stored_as("ifevip")
class Extraction(NamedTuple):
    background: Plane
    """Of the infrared, stretched over the whole scene."""
    shape: Shape
    entropy_ratio: float
    gain: float = 1.0


class InfraredFeatures(Method):
    """Adds to the visible image what stands out of the infrared's background."""

    tasks = ("infrared-visible",)
    halo = _BLUR_SIDE // 2

    def survey(self, sample: Sample) -> Extraction:
        windows = sample.windows()
        infrared, visible = (_entropy(windows, source) for source in range(2))
        background = _background(sample.overview().planes[0])
        at_full_gain = Extraction(background, sample.shape, infrared / visible if visible else 1.0)
        levels = np.concatenate([_added(window, at_full_gain)[window.valid] for window in windows])
        count = max(round(_BRIGHTEST_SHARE * levels.size), 1)
        brightest = float(np.partition(levels, -count)[-count:].mean()) if levels.size else 0.0
        return at_full_gain._replace(gain=1 / max(brightest, 1 / _MOST_GAIN))

    def fuse(self, window: Window, context: Extraction) -> Plane:
        return np.clip(_added(window, context), 0, 1)


def _added(window: Window, context: Extraction) -> Plane:
    infrared, visible = window.planes
    (top, left), (rows, cols) = window.origin, infrared.shape
    stretch = Affine.stretching(context.shape, context.background.shape)
    stretched = placed(ArraySource(context.background), context.shape, stretch)
    background = stretched.read(np.s_[top : top + rows, left : left + cols]).values[..., 0]
    background = cv2.GaussianBlur(background, (_BLUR_SIDE, _BLUR_SIDE), _BLUR_SIGMA)
    features = np.maximum(infrared - background, 0) + (infrared - visible) * context.entropy_ratio
    return visible + context.gain * np.maximum(features, 0)


def _entropy(windows: Sequence[Window], source: int) -> float:
    values = np.concatenate([window.planes[source][window.valid] for window in windows])
    return bits(np.bincount(np.rint(np.clip(values, 0, 1) * 255).astype(np.uint8)))


def _background(infrared: Plane) -> Plane:
    """A cubic Bezier surface over each block of a quadtree, held up by the local minima."""
    square = np.asarray(
        cv2.resize(infrared, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), np.float32
    )
    minima = cv2.erode(square, np.ones((_LEAST_BLOCK, _LEAST_BLOCK), np.uint8))
    background = np.empty_like(square)
    for top, left, side in _quadtree(square, 0, 0, _SIDE):
        offsets = np.array([0, side // 2 - 1, 3 * side // 4 - 1, side])
        rows, cols = (np.minimum(start + offsets, _SIDE - 1) for start in (top, left))
        surface = _bezier_basis(side) @ minima[rows[:, None], cols] @ _bezier_basis(side).T
        background[top : top + side, left : left + side] = surface
    return background


@cache
def _bezier_basis(side: int) -> Plane:
    """The weights of four control points at each of `side` places."""
    t = np.linspace(0, 1, side, dtype=np.float32)
    return np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)


def _quadtree(square: Plane, top: int, left: int, side: int) -> Iterator[tuple[int, int, int]]:
    block, half = square[top : top + side, left : left + side], side // 2
    if side <= _LEAST_BLOCK or np.ptp(block) <= _MOST_BLOCK_RANGE:
        yield top, left, side
        return
    for row in (top, top + half):
        for col in (left, left + half):
            yield from _quadtree(square, row, col, half)
