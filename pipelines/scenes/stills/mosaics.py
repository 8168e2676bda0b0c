"""Tiles named `R1C1`, `R1C2` and so on, as one picture."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.engine.tiles import Region, shape_of
from fusion.errors import InputError
from fusion.quality.health import Doubt
from fusion.sources.mosaics import Mosaic
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import Source
from pipelines.errors import blaming
from pipelines.formats.picture import Georeference, Picture
from pipelines.scenes.stills.products import ProductImage


def mosaic_of(images: Sequence[ProductImage], tiles: Sequence[Picture]) -> Picture:
    """By their grids if they have some, and else by the rows and columns in their names."""
    from pipelines.formats.raster.rasters import MAX_RASTER_PIXELS  # GDAL is slow to import.

    marks = [image.part.tile for image in images if image.part.tile]
    cells = [(mark.row, mark.column) for mark in marks]
    first = tiles[cells.index(min(cells))]
    for image, tile in zip(images, tiles, strict=True):
        if _kind(tile) != _kind(first):
            with blaming(str(image.file)):
                raise InputError("its bands, type or CRS are unlike those of the other tiles")
    grid, model = first.georeference, first.sensor_model
    with blaming(marks[0].mosaic):
        parts = _by_grids(tiles, grid) if grid else _by_cells(tiles, cells)
        top, left = (min(region[axis].start for _, region in parts) for axis in range(2))
        parts = [(tile, _shifted(region, -top, -left)) for tile, region in parts]
        rows, cols = (max(region[axis].stop for _, region in parts) for axis in range(2))
        if rows * cols > MAX_RASTER_PIXELS:
            raise InputError(f"its tiles span {cols}x{rows}, over {MAX_RASTER_PIXELS:,} pixels")
    mosaic = Mosaic(parts, (rows, cols))
    shift, has_corner = Affine(c=left, f=top), min(cells) == (1, 1)
    whole = replace(
        first,
        pages=[mosaic],
        georeference=grid and grid.moved(shift),
        # The RPCs of a mosaic count from the corner of its first tile.
        sensor_model=model.moved(shift) if model and has_corner else None,
    )
    if mosaic.is_whole and has_corner:
        return whole
    remark = f"{marks[0].mosaic}: some tiles are missing, or the order's outline leaves them out"
    return replace(whole, warnings=(remark,), doubts=whole.doubts | {Doubt.INCOMPLETE})


def _kind(tile: Picture) -> tuple[object, ...]:
    grid = tile.georeference
    return tile.pages[0].bands, tile.pages[0].dtype, grid is None, grid and grid.crs


def _by_grids(tiles: Sequence[Picture], grid: Georeference) -> list[tuple[Source, Region]]:
    parts = []
    for tile in tiles:
        assert tile.georeference is not None
        to_tile = tile.georeference.transform.inverse() @ grid.transform
        rows, cols = tile.pages[0].shape
        x, y = to_tile.inverse()(np.array([0.0, cols]), np.array([[0.0], [rows]]))
        down, across = (
            slice(*(math.floor(end + 0.5) for end in (p.min(), p.max()))) for p in (y, x)
        )
        corner = Affine(c=across.start, f=down.start)
        parts.append(
            (placed(tile.pages[0], shape_of((down, across)), to_tile @ corner), (down, across))
        )
    return parts


def _by_cells(
    tiles: Sequence[Picture], cells: Sequence[tuple[int, ...]]
) -> list[tuple[Source, Region]]:
    sources = dict(zip(cells, (tile.pages[0] for tile in tiles), strict=True))
    rows, cols = (range(1, max(axis) + 1) for axis in zip(*cells, strict=True))
    for row, col in ((row, col) for row in rows for col in cols):
        if (row, col) not in sources:
            raise InputError(f"its tile R{row}C{col} is missing")
        if sources[row, col].shape != (sources[row, 1].shape[0], sources[1, col].shape[1]):
            raise InputError(f"its tile R{row}C{col} does not fit its row and column")
    tops = np.cumsum([0, *(sources[row, 1].shape[0] for row in rows)]).tolist()
    lefts = np.cumsum([0, *(sources[1, col].shape[1] for col in cols)]).tolist()
    return [
        (source, np.s_[tops[row - 1] : tops[row], lefts[col - 1] : lefts[col]])
        for (row, col), source in sources.items()
    ]


def _shifted(region: Region, down: int, across: int) -> Region:
    rows, cols = region
    return np.s_[rows.start + down : rows.stop + down, cols.start + across : cols.stop + across]
