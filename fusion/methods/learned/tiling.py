"""Running a network over planes of any size, in pieces that keep its feature maps small."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from fusion.engine.tiles import Shape, cut_tiles, shape_of
from fusion.method import Plane, Window

_SIDE = 256
_HALOS_PER_SIDE = 8
_MOST_SURVEYED_PIXELS = 2**20


def fuse_in_pieces(
    planes: Plane,
    network: Callable[[Plane], Plane],
    halo: int,
    lattice: int,
    multiple: int,
    fixed: Shape | None = None,
) -> Plane:
    """Pieces begin on the `lattice`. Their sides are a `multiple`, or else the `fixed` ones."""
    _, rows, cols = planes.shape
    fused = np.empty((rows, cols), np.float32)
    side = room_within(fixed, halo, lattice) if fixed else max(_SIDE, _HALOS_PER_SIDE * halo)
    for tile in cut_tiles((rows, cols), side, halo, lattice):
        piece = padded(planes[:, *tile.read], fixed or (multiple, multiple))
        fused[tile.write] = network(piece)[tile.keep]
    return fused


def room_within(fixed: Shape, halo: int, lattice: int) -> int:
    """The side of the largest tile whose halo, widened to the lattice, fits a fixed shape."""
    return min(fixed) - 2 * halo - (lattice - 1)


def padded(planes: Plane, multiples: Shape) -> Plane:
    """With the last rows and columns repeated, up to a multiple of each."""
    lacking = [(0, -size % step) for size, step in zip(planes.shape[-2:], multiples, strict=True)]
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + lacking, mode="edge")


def surveyed_batch(windows: Sequence[Window]) -> Plane:
    """(count, 2, rows, cols): the windows, or evenly spread patches of them if they are large."""
    if sum(window.valid.size for window in windows) <= _MOST_SURVEYED_PIXELS:
        return np.stack([window.planes for window in windows])
    tiles = list(cut_tiles(windows[0].valid.shape, _SIDE))
    whole = [tile.write for tile in tiles if shape_of(tile.write) == shape_of(tiles[0].write)]
    patches = list(product(windows, whole))
    patches = [(w, region) for w, region in patches if w.valid[region].any()] or patches
    count = min(len(patches), _MOST_SURVEYED_PIXELS // _SIDE**2)
    chosen = (patches[n] for n in np.linspace(0, len(patches) - 1, count).round().astype(int))
    return np.stack([window.planes[:, *region] for window, region in chosen])
