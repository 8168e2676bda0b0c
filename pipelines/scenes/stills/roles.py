"""From the files of one role to one picture: tiles side by side, and band files stacked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusion.errors import InputError
from fusion.sources.bands import Chosen
from fusion.sources.masks import Masked
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import Stacked
from pipelines.config.sources import SourceOptions
from pipelines.errors import DamagedFileError, blaming
from pipelines.formats import open_picture
from pipelines.formats.frame_cache import FrameCache
from pipelines.formats.picture import Band, Picture, Reading, choose_bands
from pipelines.scenes.stills.grids import line_up
from pipelines.scenes.stills.mosaics import mosaic_of
from pipelines.scenes.stills.products import ProductImage
from pipelines.scenes.stills.thermal import as_heat

_COLOUR_BANDS = {"red", "green", "blue"}


def open_role(
    images: Sequence[ProductImage],
    role: str,
    options: SourceOptions,
    cache: FrameCache | None,
    **how: Any,
) -> Picture:
    """`how` is more fields of its `Reading`."""
    by_band = defaultdict(list)
    for number, image in enumerate(images):
        by_band[image.part.tile.mosaic if image.part.tile else number].append(image)
    pictures, wanted = [], tuple(map(images[0].product.name_of, options.bands.get(role, ())))
    for tiles in by_band.values():
        part, catalogued = tiles[0].part, tiles[0].catalogued
        # Where bands are files, pairing has chosen among them already.
        is_band_file = len(by_band) > 1 or part.band is not None
        is_band_file |= len(catalogued.bands) == 1 and bool(catalogued.bands[0].name)
        reading = Reading(
            bands=() if is_band_file else wanted,
            nodata=options.nodata.get(role, catalogued.nodata),
            untagged_nodata=tiles[0].fill,
            wants_raw_counts=role == "infrared",
            keep=cache.keep if cache else Reading.keep,
            most_values_held=0 if len(tiles) > 1 else Reading.most_values_held,
            **how,
        )
        opened = [_open_image(tile, role, reading, options) for tile in tiles]
        pictures.append(_joined(mosaic_of(tiles, opened), opened) if len(tiles) > 1 else opened[0])
    names = [tiles[0].part.band for tiles in by_band.values()]
    picture = pictures[0] if len(pictures) == 1 else _stack_bands(names, pictures)
    if wanted and len(pictures) > 1 and all(each.pages[0].bands > 1 for each in pictures):
        with blaming(str(images[0].file)):
            picture = _with_bands(picture, choose_bands(wanted, list(picture.bands)))
    if rectangles := options.masks.get(role):
        with blaming(str(images[0].file)):
            return replace(picture, pages=[Masked(page, rectangles) for page in picture.pages])
    return picture


def require_one_order_of_colours(frames: Sequence[Picture]) -> None:
    orders = {tuple(band.colour for band in frame.bands) for frame in frames}
    if sum(set(order) == _COLOUR_BANDS for order in orders) > 1:
        raise InputError(
            "the frames hold their colours in different orders: say --bands red,green,blue"
        )


def _open_image(
    image: ProductImage, role: str, reading: Reading, options: SourceOptions
) -> Picture:
    file = image.file
    picture = open_picture(file, replace(reading, describe=image.describe))
    if len(picture.pages) > 1 and not options.task.is_stack:
        raise DamagedFileError(
            f"{file}: has {len(picture.pages)} pages, and {options.task.name} takes one"
        )
    with blaming(str(file)):
        picture = as_heat(picture, role, options)
    return replace(
        picture, warnings=tuple(f"{file}: {w}" for w in (*picture.warnings, *image.warnings))
    )


def _with_bands(picture: Picture, positions: Sequence[int]) -> Picture:
    bands = tuple(picture.bands[position] for position in positions)
    return replace(picture, pages=[Chosen(picture.pages[0], positions)], bands=bands)


def _joined(joined: Picture, parts: Sequence[Picture]) -> Picture:
    """With all that was said against any of its parts."""
    warnings = dict.fromkeys(remark for each in (joined, *parts) for remark in each.warnings)
    doubts = joined.doubts.union(*(part.doubts for part in parts))
    mended = joined.mended.union(*(part.mended for part in parts))
    return replace(joined, warnings=tuple(warnings), doubts=doubts, mended=mended)


def _stack_bands(names: Sequence[str | None], pictures: Sequence[Picture]) -> Picture:
    """Band files as one picture, on the finest of their grids."""
    finest = max(pictures, key=lambda picture: picture.pages[0].shape)
    grid, shape = finest.place, finest.pages[0].shape
    parts, bands = [], []
    for name, picture in zip(names, pictures, strict=True):
        [source] = picture.pages
        to_source = Affine.stretching(shape, source.shape)
        if grid and picture.place:
            source, to_source = line_up(source, picture.place, grid, shape)
        parts.append(placed(source, shape, to_source))
        for band in picture.bands or [Band()] * source.bands:
            colour = band.colour if band.colour in _COLOUR_BANDS else "undefined"
            bands.append(band._replace(name=band.name or name, colour=colour))
    return _joined(replace(finest, pages=[Stacked(parts)], bands=tuple(bands)), pictures)
