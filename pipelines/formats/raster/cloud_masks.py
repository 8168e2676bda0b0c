"""The quality masks of products, as sources that are 1 for cloud and 0 for clear."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fusion.engine.tiles import Region
from fusion.errors import InputError
from fusion.sources.resampling import Affine
from fusion.sources.source import ArraySource, Derived, Image, Pixels, Source, both
from pipelines.errors import blaming
from pipelines.formats import open_picture
from pipelines.formats.documents import read_xml
from pipelines.formats.picture import Picture, Reading
from pipelines.storage import File

OUTLINES = "outlines"
"""The kind of mask that is no raster, but polygons in GML."""
_MOST_CELLS_A_SIDE = 4096

Test = Callable[[Image], Image]
"""From (rows, cols, bands) to (rows, cols)."""


class Code(NamedTuple):
    is_cloud: Test
    is_fill: Test | None = None
    """None if the mask does not tell where its product has no data."""
    bands: tuple[int, ...] = (1,)
    """The numbers of those that the tests are given."""


def any_bit(bits: int, position: int = 0) -> Test:
    return lambda values: (values[..., position] & bits) > 0


def one_of(*classes: int) -> Test:
    return lambda values: np.asarray(np.isin(values, classes).any(axis=2))


def open_cloud_mask(file: File, code: Code) -> Picture:
    # No value is -1: a mask's own nodata value may be the code for a clear sky.
    picture = open_picture(file, Reading(bands=tuple(map(str, code.bands)), nodata=-1))
    if picture.pages[0].dtype.kind == "f":
        with blaming(str(file)):
            raise InputError("a cloud mask holds whole numbers, and this does not")
    return replace(picture, pages=[_Decoded(picture.pages[0], code)])


def open_cloud_outlines(file: File, image: Picture) -> Picture:
    """Drawn over the image that they came with, in cells of some of its pixels."""
    from rasterio.features import rasterize

    from pipelines.formats.gdal import gdal  # GDAL is slow to import.

    root, shape = read_xml(file), image.pages[0].shape
    cell = math.ceil(max(shape) / _MOST_CELLS_A_SIDE)
    to_image = Affine(a=cell, e=cell)
    mask = np.zeros([math.ceil(side / cell) for side in shape], np.uint8)
    with blaming(str(file)), gdal():
        polygons = [
            {"type": "Polygon", "coordinates": [(ring / cell).tolist() for ring in rings]}
            for rings in _in_pixels(root, image)
        ]
        if polygons:
            rasterize(polygons, out=mask)
    grid, model = image.georeference, image.sensor_model
    return Picture(
        [ArraySource(mask)],
        grid and grid.moved(to_image),
        sensor_model=model and model.moved(to_image),
    )


def _in_pixels(root: Element, image: Picture) -> Iterator[list[Image]]:
    """The rings of each polygon, as rows of x and y."""
    system = next((name for each in root.iter() if (name := each.get("srsName"))), "image")
    polygons = [list(map(_points, polygon.iter("posList"))) for polygon in root.iter("Polygon")]
    if rings := [ring for polygon in polygons for ring in polygon]:
        first, second = np.concatenate(rings).T
        pixels = np.transpose(_to_pixels(first, second, system, image))
        moved = iter(np.split(pixels, np.cumsum(list(map(len, rings)))))
        yield from ([next(moved) for _ in polygon] for polygon in polygons)


def _points(ring: Element) -> Image:
    numbers = np.array((ring.text or "").split(), float)
    return numbers.reshape(-1, int(ring.get("srsDimension", 2)))[:, :2]


def _to_pixels(first: Image, second: Image, system: str, image: Picture) -> Any:
    from rasterio.crs import CRS
    from rasterio.warp import transform

    if system.endswith("image"):  # The centre of the first pixel is at (1, 1).
        return first - 0.5, second - 0.5
    if not ((place := image.place) and place.crs and (code := re.search(r":(\d+)$", system))):
        raise InputError(f"its outlines, in {system}, cannot be placed on its image")
    crs, (rows, cols) = CRS.from_epsg(int(code[1])), image.pages[0].shape
    if crs.is_geographic:  # Makers differ on whether the latitude comes first.
        centre = place.to_ground(np.array([cols / 2]), np.array([rows / 2]), place.height or 0)
        [[east], [north]] = transform(place.crs, crs, *centre)
        point = first[0], second[0]
        if math.dist(point, (north, east)) < math.dist(point, (east, north)):
            first, second = second, first
    ground = np.array(transform(crs, place.crs, first, second))
    return place.from_ground(ground[0], ground[1], place.height or 0)


class _Decoded(Derived):
    def __init__(self, source: Source, code: Code) -> None:
        super().__init__(source)
        self._code, self.bands, self.dtype, self.has_gaps = code, 1, np.dtype(np.uint8), True

    def read(self, region: Region) -> Pixels:
        (values, valid), (is_cloud, is_fill, _) = self.source.read(region), self._code
        has_data = ~is_fill(values) if is_fill else None
        return Pixels(is_cloud(values)[..., None].view(np.uint8), both(valid, has_data))
