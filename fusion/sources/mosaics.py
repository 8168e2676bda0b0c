"""Tiles side by side, as one source."""

from collections.abc import Sequence

import numpy as np

from fusion.engine.tiles import Region, Shape, relative, shape_of
from fusion.sources.source import Derived, Pixels, Source, both


class Mosaic(Derived):
    """Each tile fills its region. Where they overlap, the last that has data counts."""

    def __init__(self, tiles: Sequence[tuple[Source, Region]], shape: Shape) -> None:
        super().__init__(tiles[0][0])
        self._tiles, self.shape = tiles, shape
        self.is_whole = _cover([region for _, region in tiles], shape)
        self.has_gaps = not self.is_whole or any(tile.has_gaps for tile, _ in tiles)

    def read(self, region: Region) -> Pixels:
        values = np.zeros((*shape_of(region), self.bands), self.dtype)
        valid = np.zeros(shape_of(region), bool)
        for tile, own in self._tiles:
            rows, cols = (
                slice(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(region, own, strict=True)
            )
            if rows.start < rows.stop and cols.start < cols.stop:
                part, known = tile.read(relative((rows, cols), own))
                here = relative((rows, cols), region)
                has_data = np.ones((1, 1), bool) if known is None else known
                np.copyto(values[here], part, "unsafe", where=has_data[..., None])
                valid[here] |= has_data
        return Pixels(values, both(valid))


def _cover(regions: Sequence[Region], shape: Shape) -> bool:
    """Whether they leave no pixel out, judged on the cells that their edges make."""
    rows, cols = (np.unique([0, *(region[axis].stop for region in regions)]) for axis in range(2))
    covered = np.zeros((len(rows), len(cols)), bool)
    for down, across in regions:
        covered |= np.outer(
            (down.start <= rows) & (rows < down.stop), (across.start <= cols) & (cols < across.stop)
        )
    return bool(covered[np.ix_(rows < shape[0], cols < shape[1])].all())
