"""Means under a Gaussian window, in float64, at the positions where the window fits."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion._support.compiled import kernel
from fusion.quality.metrics.tiles import Grey, read, tiles

Moments = tuple[AnyFloats, ...]
"""The flattened local means of a, b, f, aa, bb, ff, af and bf."""


@cache
def gaussian(size: int, sigma: float) -> AnyFloats:
    """Give the taps along one axis of a Gaussian window that sums to 1."""
    taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    return taps / taps.sum()


def local_mean(tile: AnyFloats, taps: AnyFloats, *, step: int = 1) -> AnyFloats:
    """Filter a C-ordered tile along both axes, keeping every `step`-th row and column."""
    rows, cols = (side - len(taps) + 1 for side in tile.shape)
    means = np.empty((len(range(0, rows, step)), cols))
    _filter_rows(tile.ravel(), taps, step, np.empty(tile.shape[1]), means)
    return means[:, ::step]


def local_moments(pixels: Sequence[AnyFloats], taps: AnyFloats) -> Moments:
    """Of tiles of the sources and, last, of the fused image. A single source is both a and b."""
    *sources, fused = pixels
    of_sources = [[local_mean(p, taps).ravel() for p in (x, x * x, x * fused)] for x in sources]
    (a, aa, af), (b, bb, bf) = of_sources[0], of_sources[-1]
    f, ff = (local_mean(product, taps).ravel() for product in (fused, fused * fused))
    return a, b, f, aa, bb, ff, af, bf


def halve(plane: Grey | AnyFloats, valid: Mask | None, taps: AnyFloats) -> AnyFloats:
    """Smooth a whole plane and keep its even rows and columns; NaN where the window is invalid."""
    overlap = len(taps) - 1
    halved = np.empty([max(side - overlap + 1, 0) // 2 for side in plane.shape])
    for region in tiles(plane.shape, overlap=overlap):
        means = local_mean(read(plane, valid, region), taps, step=2)
        top, left = region[0].start // 2, region[1].start // 2
        halved[top : top + means.shape[0], left : left + means.shape[1]] = means
    return halved


@kernel()
def _filter_rows(
    pixels: AnyFloats, taps: AnyFloats, step: int, line: AnyFloats, means: AnyFloats
) -> None:
    width, adjacent = len(line), int(np.intp(1))  # A literal 1 would compile `_correlate` twice.
    for row in range(len(means)):
        _correlate(pixels[row * step * width :], taps, width, line)
        _correlate(line, taps, adjacent, means[row])


@kernel(reorder_sums=True)
def _correlate(values: AnyFloats, taps: AnyFloats, stride: int, out: AnyFloats) -> None:
    """Set ``out[i] = sum_k taps[k] * values[i + k * stride]``."""
    for i in range(len(out)):
        out[i] = taps[0] * values[i]
    # Loads and stores limit the speed, so take four taps on each pass over `out` while they last.
    tap = 1
    while tap + 4 <= len(taps):
        w0, w1, w2, w3 = taps[tap], taps[tap + 1], taps[tap + 2], taps[tap + 3]
        v0, v1 = values[tap * stride :], values[(tap + 1) * stride :]
        v2, v3 = values[(tap + 2) * stride :], values[(tap + 3) * stride :]
        for i in range(len(out)):
            out[i] += w0 * v0[i] + w1 * v1[i] + w2 * v2[i] + w3 * v3[i]
        tap += 4
    for remaining in range(tap, len(taps)):
        weight, shifted = taps[remaining], values[remaining * stride :]
        for i in range(len(out)):
            out[i] += weight * shifted[i]
