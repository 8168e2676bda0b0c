"""A still result as a GeoTIFF. Each tile is compressed and scored where it is fused."""

import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fusion.engine.running import Engine
from fusion.engine.tiles import Region, relative, scaled, shape_of
from fusion.methods.pansharpen.indices import Sums
from fusion.methods.pansharpen.quality import SQUARE_SIDE, added, scored_squares, square_sums
from fusion.scene.scene import Scene
from fusion.sources.bands import first_bands
from fusion.sources.source import Image, Pixels, Source, both
from pipelines.errors import DamagedTileError
from pipelines.formats.cog import (
    Layout,
    StoredTile,
    describing_tags,
    encode_tile,
    fitting_side,
    join_tiles,
)
from pipelines.formats.cog.blocks import suits_opencv
from pipelines.formats.picture import Metadata, Reading
from pipelines.formats.raster.rasters import RasterSource
from pipelines.formats.writing import Written
from pipelines.scenes.interface import Piece, Staging
from pipelines.storage import RangeReader

_SCORED = "scored"


@dataclass(frozen=True)
class GeoTiff:
    engine: Engine
    metadata: Metadata
    carried: Source | None = None
    """Bands on the result's grid that follow the fused ones, as they are."""
    fitting_side = staticmethod(fitting_side)

    def encode(
        self, piece: Piece, parts: Iterable[tuple[Region, Pixels]], scene: Scene | None = None
    ) -> bytes:
        """With the sums for its metrics, if there is a `scene` to score it against."""
        layout = self._layout(piece)
        region = scaled(piece.extent, self.engine.method.scale)
        pixels, sums = _gathered(parts, region, layout), Sums()
        fused = Pixels(pixels.values[..., : self.engine.bands], pixels.valid)
        if self.carried:
            pixels.values[..., self.engine.bands :] = self.carried.read(region).values
        if scene and scene.task.sharpens and layout.tile_side % SQUARE_SIDE == 0:
            squares = scored_squares(scene.shape, region)
            sums = {_SCORED: 1} | added(
                square_sums(scene, s, _part(fused, relative(s, region)), scene.value_range)
                for s in squares
            )
        return encode_tile(layout, (region[0].start, region[1].start), pixels, sums)

    def join(self, staged: Staging, notes: Mapping[str, str]) -> tuple[Written, Sums | None]:
        """With the sums for its metrics, if every tile has them."""
        tiles = [self._stored(staged, piece) for piece in staged.pieces]
        layout, scale = self._layout(staged.pieces[0]), self.engine.method.scale
        file = join_tiles(
            layout,
            tiles,
            lambda nodata: describing_tags(layout, nodata, self.metadata, scale, notes),
        )
        name = f"result{file.suffix}"
        stored = RasterSource(
            lambda: RangeReader(file.open(), nullcontext), name, "GTiff", Reading()
        )
        fused = first_bands(stored, self.engine.bands)
        sums = added(tile.notes for tile in tiles)
        has_sums = sums.pop(_SCORED, 0) == len(tiles)
        valid_count = sum(tile.valid_count for tile in tiles)
        return Written(file, fused, valid_count), sums if has_sums else None

    def _stored(self, staged: Staging, piece: Piece) -> StoredTile:
        tile = StoredTile(partial(staged.read_range, piece))
        if tile.corner != tuple(span.start * self.engine.method.scale for span in piece.extent):
            raise DamagedTileError
        return tile

    def _layout(self, piece: Piece) -> Layout:
        engine, side = self.engine, math.isqrt(piece.pixels) * self.engine.method.scale
        bands = engine.bands + (self.carried.bands if self.carried else 0)
        return Layout(engine.shape, bands, engine.scene.dtype, self.metadata.nodata, side)


def _gathered(parts: Iterable[tuple[Region, Pixels]], tile: Region, layout: Layout) -> Pixels:
    values = np.empty((*shape_of(tile), layout.bands), layout.dtype)
    valid = np.ones(shape_of(tile), bool)
    for region, part in parts:
        place = relative(region, tile)
        _interleave(part.values, values[place])
        if part.valid is not None:
            valid[place] = part.valid
    return Pixels(values, both(valid))


def _interleave(values: Image, into: Image) -> None:
    """Both ways are far faster than a copy that transposes."""
    bands = list(np.moveaxis(values, 2, 0))
    if (values.shape, values.dtype) == (into.shape, into.dtype) and suits_opencv(values):
        cv2.merge(bands, into)
    else:
        for number, band in enumerate(bands):
            into[..., number] = band


def _part(pixels: Pixels, region: Region) -> Pixels:
    return Pixels(pixels.values[region], None if pixels.valid is None else pixels.valid[region])
