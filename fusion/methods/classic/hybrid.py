"""Hybrid multi-scale decomposition (Zhou and others, 2016), with bilateral or guided filters.

A source is smoothed four times over, once plainly (G) and once sparing its edges (B). Level j holds
the texture ``G[j-1] - B[j]`` and the edges ``B[j] - G[j]``. The infrared is blended in wherever its
edges are the stronger.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from fusion._support.stored_names import stored_as
from fusion.method import Method, Plane, Sample, Window
from fusion.methods.classic import filters

_SCALES = (2, 4, 8, 16)
_BASE_SIGMA = 64
_BASE_REACH = filters.GAUSSIAN_REACH * _BASE_SIGMA
_LEAST_EXCESS = 1e-5  # Anything smaller is rounding, which must not be stretched into a weight.
_BLOCK = 40


class Level(NamedTuple):
    texture: Plane
    edges: Plane
    rest: Plane


@stored_as("hybrid")
class Weighting(NamedTuple):
    peaks: list[float]
    """For each level, the most by which the infrared's edges exceed the visible's."""
    steepness: float
    """The papers' lambda: the larger, the sooner the infrared takes over."""


class _Hybrid(Method):
    tasks = ("infrared-visible",)
    gain: ClassVar[float] = 1.0

    def survey(self, sample: Sample) -> Weighting:
        windows = sample.windows()
        peaks = [
            [_excess(*pair).max(initial=0, where=window.valid) for pair in self._levels(window)]
            for window in windows
        ]
        return Weighting(np.max(peaks, axis=0).tolist(), self._steepness(windows))

    def fuse(self, window: Window, context: Weighting) -> Plane:
        levels = self._levels(window)
        infrared, visible = next(levels)
        choice = _is_stronger(infrared.texture, visible.texture)
        fused = _blend(choice, infrared.texture, visible.texture)
        choice = self._finest_edge_weight(_is_stronger(infrared.edges, visible.edges))
        fused += _blend(choice, infrared.edges, visible.edges)
        for (infrared, visible), peak in zip(levels, context.peaks[1:], strict=True):
            weight = _infrared_weight(_excess(infrared, visible), peak, context.steepness)
            details = (level.texture + level.edges for level in (infrared, visible))
            fused += _blend(filters.gaussian(weight, 1), *details)
        fused += _blend(filters.gaussian(weight, _BASE_SIGMA), infrared.rest, visible.rest)
        return np.clip(fused * np.float32(self.gain), 0, 1)

    def _levels(self, window: Window) -> Iterator[tuple[Level, Level]]:
        infrared, visible = np.clip(window.planes, 0, 1)
        return zip(self._decompose(infrared), self._decompose(visible), strict=True)

    def _decompose(self, plane: Plane) -> Iterator[Level]:
        plain = sparing = plane
        for scale in _SCALES:
            sparing, smoother = self._spare_edges(sparing, scale), self._smooth(plain, scale)
            yield Level(plain - sparing, sparing - smoother, smoother)
            plain = smoother

    def _finest_edge_weight(self, choice: Plane) -> Plane:
        return choice

    @abstractmethod
    def _smooth(self, plane: Plane, scale: int) -> Plane: ...

    @abstractmethod
    def _spare_edges(self, plane: Plane, scale: int) -> Plane: ...

    @abstractmethod
    def _steepness(self, windows: Sequence[Window]) -> float: ...


class HybridBilateral(_Hybrid):
    """Hybrid multi-scale decomposition with Gaussian and bilateral filters."""

    halo = filters.BILATERAL_REACH * sum(_SCALES) + _BASE_REACH
    lattice = max(_SCALES)

    def _smooth(self, plane: Plane, scale: int) -> Plane:
        return filters.gaussian(plane, scale)

    def _spare_edges(self, plane: Plane, scale: int) -> Plane:
        return filters.bilateral(plane, scale, range_sigma=0.1 / scale)

    def _steepness(self, windows: Sequence[Window]) -> float:
        return 30.0


class HybridGuided(_Hybrid):
    """Hybrid multi-scale decomposition with guided filters, led by the more salient source."""

    halo = filters.GUIDED_REACH * sum(_SCALES) + _BASE_REACH
    gain = 275 / 255  # The authors brighten their result, and the published figures include it.

    def _smooth(self, plane: Plane, scale: int) -> Plane:
        return filters.self_guided(plane, scale, epsilon=1e4)

    def _spare_edges(self, plane: Plane, scale: int) -> Plane:
        return filters.self_guided(plane, scale, epsilon=(0.2 / scale) ** 2)

    def _finest_edge_weight(self, choice: Plane) -> Plane:
        return filters.gaussian(choice, 1)

    def _steepness(self, windows: Sequence[Window]) -> float:
        infrared, visible = (_saliency([w.planes[n] for w in windows]) for n in range(2))
        ratio = infrared / visible if visible else math.inf
        return 100.0 if ratio < 0.8 else 2000.0 if ratio > 1.6 else 2500 * ratio - 1900


def _excess(infrared: Level, visible: Level) -> Plane:
    return np.maximum(np.abs(infrared.edges) - np.abs(visible.edges), 0)


def _infrared_weight(excess: Plane, peak: float, steepness: float) -> Plane:
    if peak < _LEAST_EXCESS:
        return np.zeros_like(excess)
    # A survey of a large scene, or of a camera's other frame, may have missed the true peak.
    return np.arctan(steepness * np.minimum(excess / peak, 1)) / math.atan(steepness)


def _is_stronger(infrared: Plane, visible: Plane) -> Plane:
    return (np.abs(infrared) > np.abs(visible)).astype(np.float32)


def _blend(weight: Plane, infrared: Plane, visible: Plane) -> Plane:
    return visible + weight * (infrared - visible)


def _saliency(planes: Sequence[Plane]) -> float:
    """The norm of each block's spectrum as the eye weighs it, averaged by the blocks' edges."""
    axis = np.fft.fftfreq(_BLOCK) * 32  # Cycles a degree, with 16 at the Nyquist frequency.
    frequency = 0.114 * np.hypot(axis[:, None], axis)
    sensitivity = 2.6 * (0.0192 + frequency) * np.exp(-(frequency**1.1))
    total = weights = 0.0
    for plane in planes:
        across, down = cv2.Sobel(plane, cv2.CV_32F, 1, 0), cv2.Sobel(plane, cv2.CV_32F, 0, 1)
        edges = _blocks(np.square(across) + np.square(down)).sum(axis=(1, 2))
        norms = np.linalg.norm(sensitivity * np.fft.fft2(_blocks(plane)), axis=(1, 2))
        total, weights = total + float(edges @ norms), weights + float(edges.sum())
    return total / weights if weights else 0.0


def _blocks(plane: Plane) -> Plane:
    """The whole blocks of a plane, as (blocks, rows, cols)."""
    rows, cols = (side // _BLOCK for side in plane.shape)
    cut = plane[: rows * _BLOCK, : cols * _BLOCK].reshape(rows, _BLOCK, cols, _BLOCK)
    return cut.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)
