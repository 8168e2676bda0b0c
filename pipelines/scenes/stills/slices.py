"""The consecutive slices of one radar pass, as one picture on the ground."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fusion.engine.tiles import whole
from fusion.errors import InputError
from fusion.sources.mosaics import Mosaic
from fusion.sources.resampling import Affine, placed
from pipelines.formats.picture import Picture
from pipelines.formats.sensor_models import ControlPoints, SideLooking
from pipelines.scenes.stills.grids import NO_TERRAIN, ignores_terrain, line_up
from pipelines.scenes.stills.products import ProductImage

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

_USUAL_ANGLES = "the radar has no annotation file, so it was moved by its mode's usual angles"


def slices_of(images: Sequence[ProductImage], role: str) -> list[Sequence[ProductImage]]:
    """Each has the same bands, and a time of its own."""
    by_time = defaultdict(list)
    for image in images:
        by_time[image.catalogued.taken_at or image.part.taken_at].append(image)
    bands = {tuple(image.part.band for image in each) for each in by_time.values()}
    return [*by_time.values()] if role == "sar" and len(bands) == 1 else [images]


def looking_sideways(picture: Picture, image: ProductImage) -> Picture:
    """With a sensor model that knows how height moves a place, if it is a radar's."""
    model = picture.sensor_model
    if not (isinstance(model, ControlPoints) and (incidence := image.incidence)):
        return picture
    return replace(
        picture,
        sensor_model=SideLooking.of(model, incidence, picture.pages[0].shape[1]),
        warnings=picture.warnings + (_USUAL_ANGLES,) * (incidence.places is None),
    )


def on_one_grid(slices: Sequence[Picture], base: Picture, terrain: "Terrain | None") -> Picture:
    """That of `base`, at about their own resolution. Where they overlap, the first counts."""
    if len(slices) == 1:
        return slices[0]
    grid, shape = base.georeference, base.pages[0].shape
    places = [each.place for each in slices if each.place]
    if not grid or len(places) < len(slices):
        raise InputError("the slices of a radar pass can be joined only on a map grid")
    lined_up = [
        line_up(s.pages[0], p, grid, shape, terrain) for s, p in zip(slices, places, strict=True)
    ]
    pixel = max(1 / lined_up[0][1].step, 1)
    to_base = Affine(a=pixel, e=pixel)
    own = math.ceil(shape[0] / pixel), math.ceil(shape[1] / pixel)
    tiles = [(placed(source, own, to_own @ to_base), whole(own)) for source, to_own in lined_up]
    remarks = [remark for each in slices for remark in each.warnings]
    remarks += [NO_TERRAIN] * any(ignores_terrain(each, terrain) for each in slices)
    return replace(
        slices[0],
        pages=[Mosaic(tiles[::-1], own)],
        georeference=grid.moved(to_base),
        sensor_model=None,
        warnings=tuple(remarks),
    )
