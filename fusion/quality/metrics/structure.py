"""Structural similarity, and the fusion metrics of Piella and of Yang that are built on it.

From means m, variances v and covariances c under a Gaussian window::

    S(x, y) = (2 mx my + C1)(2 cxy + C2) / ((mx^2 + my^2 + C1)(vx + vy + C2))
    P = (vA S(A, F) + vB S(B, F)) / (vA + vB)

Windows that leave the image or touch an invalid pixel are left out; None if that leaves none.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion._support.compiled import kernel
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import Grey, Region, read, read_framed, tiles
from fusion.quality.metrics.windows import Moments, gaussian, local_mean, local_moments

_SIDE, _YANG_SIDE, _SIGMA = 11, 7, 1.5
_STABILISERS = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_YANG_STABILISERS = 2e-16, 2e-16
_FLAT_VARIANCE = 1e-9
_SOURCES_AGREE = 0.75


class _Means(NamedTuple):
    similarity: float
    piella: float
    weighted: float


def structural_similarity(scene: Scene) -> float | None:
    """The mean of S(X, F) over the windows and the sources X."""
    if len(scene.sources) == 2:
        every = [scene.shared(_of_levels)]
    else:
        every = [_means((source, scene.fused), scene.valid, read) for source in scene.sources]
    return fmean(means.similarity for means in every if means) if all(every) else None


def piella(scene: Scene) -> float | None:
    """The mean of P."""
    means = scene.shared(_of_levels)
    return means.piella if means else None


def piella_weighted(scene: Scene) -> float | None:
    """The mean of P, weighted by ``max(vA, vB)``, or by 0.5 where both sources are flat."""
    means = scene.shared(_of_levels)
    return means.weighted if means else None


def piella_with_edges(scene: Scene) -> float | None:
    """`piella_weighted` of the images, times that of their Prewitt strengths."""
    levels = scene.shared(_of_levels)
    edges = _means((*scene.sources, scene.fused), scene.valid, _read_prewitt)
    return levels.weighted * edges.weighted if levels and edges else None


def yang(scene: Scene) -> float | None:
    """The mean of P where ``S(A, B) >= 0.75``, and of the larger S(X, F) elsewhere."""
    taps, totals = gaussian(_YANG_SIDE, _SIGMA), np.zeros(2)
    for region in tiles(scene.fused.shape, overlap=_YANG_SIDE - 1):
        a, b, f = (read(plane, scene.valid, region) for plane in (*scene.sources, scene.fused))
        totals += _sum_yang(local_moments([a, b, f], taps), local_mean(a * b, taps).ravel())
    total, windows = totals
    return total / windows if windows else None


def _of_levels(scene: Scene) -> _Means | None:
    return _means((*scene.sources, scene.fused), scene.valid, read)


def _means(
    planes: Sequence[Grey],
    valid: Mask | None,
    read_tile: Callable[[Grey, Mask | None, Region], AnyFloats],
) -> _Means | None:
    taps, totals = gaussian(_SIDE, _SIGMA), np.zeros(5)
    for region in tiles(planes[0].shape, overlap=_SIDE - 1):
        pixels = [read_tile(plane, valid, region) for plane in planes]
        totals += _sum_piella(local_moments(pixels, taps))
    similarity, plain, windows, weighted, weights = totals
    return _Means(similarity / windows, plain / windows, weighted / weights) if windows else None


def _read_prewitt(plane: Grey, valid: Mask | None, region: Region) -> AnyFloats:
    framed = read_framed(plane, valid, region, outside=0)
    columns = framed[:-2] + framed[1:-1] + framed[2:]
    rows = framed[:, :-2] + framed[:, 1:-1] + framed[:, 2:]
    squares = np.square(columns[:, 2:] - columns[:, :-2]) + np.square(rows[2:] - rows[:-2])
    return np.sqrt(squares, dtype=np.float64)


@kernel(reorder_sums=True)
def _sum_piella(moments: Moments) -> tuple[float, float, float, float, float]:
    a, b, f, aa, bb, ff, af, bf = moments
    similarity = plain = windows = weighted = weights = 0.0
    for i in range(len(f)):
        va, vb, vf = _variance(a[i], aa[i]), _variance(b[i], bb[i]), _variance(f[i], ff[i])
        like_a = _similarity(a[i], f[i], va, vf, af[i], _STABILISERS)
        like_b = _similarity(b[i], f[i], vb, vf, bf[i], _STABILISERS)
        score = _by_variance(like_a, like_b, va, vb)
        weight = max(va, vb) if va + vb else 0.5
        known = not math.isnan(f[i])
        similarity += (like_a + like_b) / 2 if known else 0.0
        plain += score if known else 0.0
        windows += 1.0 if known else 0.0
        weighted += weight * score if known else 0.0
        weights += weight if known else 0.0
    return similarity, plain, windows, weighted, weights


@kernel(reorder_sums=True)
def _sum_yang(moments: Moments, ab: AnyFloats) -> tuple[float, float]:
    a, b, f, aa, bb, ff, af, bf = moments
    total = windows = 0.0
    for i in range(len(f)):
        va, vb, vf = _variance(a[i], aa[i]), _variance(b[i], bb[i]), _variance(f[i], ff[i])
        like_a = _similarity(a[i], f[i], va, vf, af[i], _YANG_STABILISERS)
        like_b = _similarity(b[i], f[i], vb, vf, bf[i], _YANG_STABILISERS)
        agree = _similarity(a[i], b[i], va, vb, ab[i], _YANG_STABILISERS) >= _SOURCES_AGREE
        score = _by_variance(like_a, like_b, va, vb) if agree else max(like_a, like_b)
        known = not math.isnan(f[i])
        total += score if known else 0.0
        windows += 1.0 if known else 0.0
    return total, windows


@kernel()
def _variance(mean: float, mean_square: float) -> float:
    variance = mean_square - mean * mean
    return variance if variance >= _FLAT_VARIANCE else 0.0


@kernel()
def _similarity(
    mx: float, my: float, vx: float, vy: float, product: float, stabilisers: tuple[float, float]
) -> float:
    c1, c2 = stabilisers
    covariance = product - mx * my if vx * vy else 0.0
    return (2 * mx * my + c1) * (2 * covariance + c2) / ((mx * mx + my * my + c1) * (vx + vy + c2))


@kernel()
def _by_variance(like_a: float, like_b: float, va: float, vb: float) -> float:
    share = va / (va + vb) if va + vb else 0.5
    return share * like_a + (1 - share) * like_b
