"""Cutting a scene into tiles that can be fused apart and joined without seams."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

Region = tuple[slice, slice]


class Tile(NamedTuple):
    read: Region
    """The pixels to fuse: those to write, and a halo."""
    write: Region
    """The pixels that this tile, and no other, is responsible for."""

    @property
    def keep(self) -> Region:
        """`write`, counted from the corner of `read`."""
        rows, cols = (
            slice(write.start - read.start, write.stop - read.start)
            for read, write in zip(self.read, self.write, strict=True)
        )
        return rows, cols


def cut_tiles(shape: tuple[int, int], side: int, halo: int = 0, lattice: int = 1) -> Iterator[Tile]:
    """Tiles of at most `side` pixels, each read with its halo from a multiple of `lattice`."""

    def spans(size: int) -> Iterator[tuple[slice, slice]]:
        for start in range(0, size, side):
            stop = min(start + side, size)
            first = max(start - halo, 0) // lattice * lattice
            yield slice(first, min(stop + halo, size)), slice(start, stop)

    for (read_rows, rows), (read_cols, cols) in product(*map(spans, shape)):
        yield Tile((read_rows, read_cols), (rows, cols))
