"""The one patch loop: cut sliding patches a chunk at a time, fuse them, average the overlaps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.compiled import kernel
from fusion.sparse.simd import load, splat, store, total

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]

PATCH_SIDE = 8
_CHUNK_PATCHES = 2048  # Over all sources: 512 KiB.


class Patches(NamedTuple):
    """Patches as zero-mean `details` of (..., 64), and their `means` of (...)."""

    details: Floats
    means: Floats


def fuse_patches(planes: Floats, step: int, fuse_chunk: Callable[[Patches], Patches]) -> Floats:
    """Fuse planes of (sources, rows, cols) into one, patch by patch.

    `fuse_chunk` turns patches of (sources, count) into patches of (count,). Patches start every
    `step` pixels, and a last one lies flush with each far edge, so that every pixel is covered.
    """
    sources, rows, cols = planes.shape
    if min(rows, cols) < PATCH_SIDE:
        padding = ((0, 0), (0, max(PATCH_SIDE - rows, 0)), (0, max(PATCH_SIDE - cols, 0)))
        return fuse_patches(np.pad(planes, padding, "symmetric"), step, fuse_chunk)[:rows, :cols]

    planes = np.require(planes, np.float32, ["C", "W"])
    tops, lefts = _starts(rows, step), _starts(cols, step)
    count, chunk = len(tops) * len(lefts), max(_CHUNK_PATCHES // sources, 1)
    summed = np.zeros((rows, cols), np.float32)
    for first in range(0, count, chunk):
        down, across = np.divmod(np.arange(first, min(first + chunk, count)), len(lefts))
        top, left = tops[down], lefts[across]
        details, means = fuse_chunk(Patches(*_cut(planes, top, left)))
        if details.shape != (len(top), PATCH_SIDE**2) or means.shape != top.shape:
            raise ValueError(f"expected {len(top)} fused patches, not {details.shape}")
        _add(np.ascontiguousarray(details, np.float32), means, top, left, summed)
    summed /= _coverage(tops)[:, None] * _coverage(lefts)
    return summed


def sample_patches(plane: Floats, count: int, random: np.random.Generator) -> Patches:
    """Patches from random places of a plane, for learning a dictionary."""
    top, left = (random.integers(size - PATCH_SIDE + 1, size=count) for size in plane.shape)
    details, means = _cut(np.require(plane[None], np.float32, ["C", "W"]), top, left)
    return Patches(details[0], means[0])


def _starts(size: int, step: int) -> Positions:
    return np.append(np.arange(0, size - PATCH_SIDE, step), size - PATCH_SIDE)


def _coverage(starts: Positions) -> Floats:
    """How many patches cover each pixel along one axis."""
    return np.convolve(np.bincount(starts), np.ones(PATCH_SIDE)).astype(np.float32)


@kernel()
def _cut(planes: Floats, top: Positions, left: Positions) -> tuple[Floats, Floats]:
    details = np.empty((len(planes), len(top), PATCH_SIDE**2), np.float32)
    means = np.empty((len(planes), len(top)), np.float32)
    for source in range(len(planes)):
        for patch in range(len(top)):
            row, col = top[patch], left[patch]
            column_sums = splat(0, PATCH_SIDE)
            for line in range(PATCH_SIDE):
                column_sums = column_sums + load(planes, (source, row + line, col), PATCH_SIDE)
            mean = total(column_sums) / np.float32(PATCH_SIDE**2)
            means[source, patch] = mean
            for line in range(PATCH_SIDE):
                pixels = load(planes, (source, row + line, col), PATCH_SIDE)
                store(details, (source, patch, line * PATCH_SIDE), pixels - splat(mean, PATCH_SIDE))
    return details, means


@kernel()
def _add(details: Floats, means: Floats, top: Positions, left: Positions, summed: Floats) -> None:
    for patch in range(len(top)):
        mean = splat(means[patch], PATCH_SIDE)
        for line in range(PATCH_SIDE):
            place = (top[patch] + line, left[patch])
            pixels = load(details, (patch, line * PATCH_SIDE), PATCH_SIDE) + mean
            store(summed, place, load(summed, place, PATCH_SIDE) + pixels)
