"""From what a thermal camera stored to a plain picture of heat."""

from dataclasses import replace

import numpy as np

from fusion.engine.tiles import whole
from fusion.quality.health.cures import Cure
from fusion.sources.lettering import erased, find_lettering
from fusion.sources.palettes import BLACK_HOT, WHITE_HOT, Heat
from fusion.sources.source import ArraySource, Source
from fusion.sources.telemetry import picture_rows
from pipelines.config.sources import SourceOptions
from pipelines.formats.frame_cache import is_decoded
from pipelines.formats.picture import Picture
from pipelines.scenes.palettes import palette_for


def as_heat(picture: Picture, role: str, options: SourceOptions) -> Picture:
    """Another role's picture is changed only by a palette that the user names."""
    picture = _without_palette(picture, role, options)
    is_a_cameras = is_decoded(picture.pages[0]) and not (picture.place or picture.holds_counts)
    if role != "infrared" or not is_a_cameras:
        return picture
    values, valid = picture.pages[0].read(whole(picture.pages[0].shape))
    mended = picture.mended
    if len(values[rows := picture_rows(values)]) < len(values):
        values, valid = values[rows], None if valid is None else valid[rows]
        mended |= {Cure.TELEMETRY}
    elif values.dtype != np.uint8 or role in options.masks:
        return picture
    elif lines := find_lettering(values[..., 0]):
        values, mended = erased(values, lines), mended | {Cure.LETTERING}
    elif len(picture.pages) > 1 or not isinstance(picture.pages[0], Heat):
        return picture
    # A palette is undone here once, and not again at each reading.
    return replace(picture, pages=[ArraySource(values, valid=valid)], mended=mended)


def _without_palette(picture: Picture, role: str, options: SourceOptions) -> Picture:
    name = options.palettes.get(role)
    if role == "infrared" and not name and any(band.scale < 0 for band in picture.bands):
        remark = f"its scale is negative: if low counts are hot, say --palette {role}={BLACK_HOT}"
        picture = replace(picture, warnings=(*picture.warnings, remark))
    if picture.holds_counts or (not name and picture.pages[0].dtype.itemsize > 1):
        return picture
    palette, remarks = palette_for(role, name, picture.pages[0])
    picture = replace(picture, warnings=(*picture.warnings, *remarks))
    if palette.name == WHITE_HOT:
        return picture
    pages: list[Source] = [Heat(page, palette) for page in picture.pages]
    mended = picture.mended if name else picture.mended | {Cure.PALETTE}
    return replace(picture, pages=pages, thermometer=None, bands=(), mended=mended)
