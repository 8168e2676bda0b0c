"""The one patch loop: cut sliding patches a chunk at a time, fuse them, average the overlaps."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.simd import load, splat, store, total

Positions = NDArray[np.intp]

PATCH_SIDE = 8
_NEXT = PATCH_SIDE // 2  # Neighbours overlap a patch by half.


class Patches(NamedTuple):
    """Patches as zero-mean `details` of (..., 64), and their `means` of (...)."""

    details: Floats
    means: Floats


class Layout(NamedTuple):
    """How patches are cut."""

    offsets: Sequence[tuple[int, int]] = ((0, 0),)
    """Where a patch's bundle lies, itself first. Each offset adds a copy of the sources' axis."""
    chunk_patches: int = 2048
    """Over all sources and offsets: 512 KiB."""


_ALONE = Layout()


def neighbourhood(count: int) -> list[tuple[int, int]]:
    """The offsets of a patch and of the 0, 4 or 8 around it."""
    around = [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)][:count]
    return [(0, 0), *((down * _NEXT, across * _NEXT) for down, across in around)]


def fuse_patches(
    planes: Floats, step: int, fuse_chunk: Callable[[Patches], Patches], layout: Layout = _ALONE
) -> Floats:
    """Fuse planes of (sources, rows, cols) into one, patch by patch.

    `fuse_chunk` turns patches of (sources, count) into patches of (count,). Patches start every
    `step` pixels, and a last one lies flush with each far edge, so that every pixel is covered.
    """
    _, rows, cols = planes.shape
    planes = _at_least_one_patch(planes)
    summed = np.zeros(planes.shape[1:], np.float32)
    for top, left, patches in _chunks(planes, step, layout):
        details, means = fuse_chunk(patches)
        if details.shape != (len(top), PATCH_SIDE**2) or means.shape != top.shape:
            raise ValueError(f"expected {len(top)} fused patches, not {details.shape}")
        _add(np.ascontiguousarray(details, np.float32), means, top, left, summed)
    down, across = (_coverage(patch_starts(size, step)) for size in (rows, cols))
    summed /= down[:, None] * across
    return summed[:rows, :cols]


def measure_patches(
    planes: Floats, step: int, measure_chunk: Callable[[Patches], Floats], layout: Layout = _ALONE
) -> Floats:
    """One number for each source's patch at each place: (sources, patch rows, patch cols)."""
    planes = _at_least_one_patch(planes)
    measures = [measure_chunk(patches) for _, _, patches in _chunks(planes, step, layout)]
    grid = (len(patch_starts(size, step)) for size in planes.shape[1:])
    return np.concatenate(measures, axis=1).reshape(-1, *grid)


def cut_patches(
    planes: Floats, top: Positions, left: Positions, layout: Layout = _ALONE
) -> Patches:
    """The patches of every plane at some places. A neighbour beyond an edge is moved inside."""
    planes = np.require(planes, np.float32, ["C", "W"])
    if len(layout.offsets) == 1:
        return Patches(*_cut(planes, top, left))
    last_top, last_left = (size - PATCH_SIDE for size in planes.shape[1:])
    members = [
        _cut(planes, np.clip(top + down, 0, last_top), np.clip(left + across, 0, last_left))
        for down, across in layout.offsets
    ]
    return Patches(*map(np.concatenate, zip(*members, strict=True)))


def random_places(
    valid: NDArray[np.bool_], count: int, random: np.random.Generator
) -> tuple[Positions, Positions]:
    """Up to `count` places for patches: those are left out that have a corner without data."""
    if min(valid.shape) < PATCH_SIDE:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    top, left = (random.integers(size - PATCH_SIDE + 1, size=count) for size in valid.shape)
    ends = (0, PATCH_SIDE - 1)
    kept = np.all([valid[top + down, left + across] for down in ends for across in ends], axis=0)
    return top[kept], left[kept]


def sample_patches(plane: Floats, count: int, random: np.random.Generator) -> Patches:
    """Patches from random places of a plane, for learning a dictionary."""
    places = random_places(np.broadcast_to(True, plane.shape), count, random)
    details, means = cut_patches(plane[None], *places)
    return Patches(details[0], means[0])


def patch_starts(size: int, step: int) -> Positions:
    last = max(size - PATCH_SIDE, 0)
    return np.append(np.arange(0, last, step), last)


def _at_least_one_patch(planes: Floats) -> Floats:
    """Mirror planes that are smaller than a patch."""
    if min(planes.shape[1:]) < PATCH_SIDE:
        padding = [(0, max(PATCH_SIDE - size, 0)) for size in planes.shape[1:]]
        planes = np.pad(planes, [(0, 0), *padding], "symmetric")
    return np.require(planes, np.float32, ["C", "W"])


def _chunks(
    planes: Floats, step: int, layout: Layout
) -> Iterator[tuple[Positions, Positions, Patches]]:
    tops, lefts = (patch_starts(size, step) for size in planes.shape[1:])
    count = len(tops) * len(lefts)
    chunk = max(layout.chunk_patches // (len(planes) * len(layout.offsets)), 1)
    for first in range(0, count, chunk):
        down, across = np.divmod(np.arange(first, min(first + chunk, count)), len(lefts))
        top, left = tops[down], lefts[across]
        yield top, left, cut_patches(planes, top, left, layout)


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
