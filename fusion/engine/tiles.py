"""Regions of a scene, and tiles that can be fused apart and joined without seams."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

Shape = tuple[int, int]
Region = tuple[slice, slice]


class Tile(NamedTuple):
    read: Region
    """The pixels to fuse: those to write, and a halo."""
    write: Region
    """The pixels that this tile, and no other, is responsible for."""

    @property
    def keep(self) -> Region:
        return relative(self.write, self.read)


def cut_tiles(
    shape: Shape, side: int, halo: int = 0, lattice: int = 1, region: Region | None = None
) -> Iterator[Tile]:
    """Tiles of at most `side` pixels, each read with its halo from a multiple of `lattice`."""

    def spans(size: int, part: slice) -> Iterator[tuple[slice, slice]]:
        for start in range(part.start, part.stop, side):
            stop = min(start + side, part.stop)
            first = max(start - halo, 0) // lattice * lattice
            yield slice(first, min(stop + halo, size)), slice(start, stop)

    for (read_rows, rows), (read_cols, cols) in product(*map(spans, shape, region or whole(shape))):
        yield Tile((read_rows, read_cols), (rows, cols))


def whole(shape: Shape) -> Region:
    return slice(0, shape[0]), slice(0, shape[1])


def shape_of(region: Region) -> Shape:
    rows, cols = region
    return rows.stop - rows.start, cols.stop - cols.start


def scaled(region: Region, scale: int) -> Region:
    rows, cols = (slice(span.start * scale, span.stop * scale) for span in region)
    return rows, cols


def grown(region: Region, margin: int, within: Shape) -> Region:
    rows, cols = (
        slice(max(span.start - margin, 0), min(span.stop + margin, size))
        for span, size in zip(region, within, strict=True)
    )
    return rows, cols


def relative(region: Region, outer: Region) -> Region:
    """A region, counted from the corner of another."""
    rows, cols = (
        slice(span.start - around.start, span.stop - around.start)
        for span, around in zip(region, outer, strict=True)
    )
    return rows, cols
