"""The degrees of a radiometric scene: its extremes, and a raster on the result's grid."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fusion.engine.tiles import Region, Shape, cut_tiles
from fusion.scene.scene import Scene
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import Pixels, Source
from fusion.sources.temperature import ZERO_CELSIUS, Degrees, Linear, Planck, Thermometer
from pipelines.config.sources import SourceOptions
from pipelines.formats.picture import Band, Metadata, Picture
from pipelines.scenes.interface import Piece, Staging, Temperatures
from pipelines.storage import Spliced, Store

_TILE_SIDE = 1024
_BAND = Band("temperature", unit="degC")
_UNITS = {
    **dict.fromkeys(("k", "kelvin"), Linear(1, -ZERO_CELSIUS)),
    **dict.fromkeys(("c", "cel", "celsius"), Linear()),
    **dict.fromkeys(("f", "fahrenheit"), Linear(5 / 9, -160 / 9)),
}


def thermometer_of(
    infrared: Picture, options: SourceOptions
) -> tuple[Thermometer | None, tuple[str, ...]]:
    """If its values tell degrees; and what to tell a user who may have expected otherwise."""
    found = infrared.thermometer or _by_unit(infrared)
    if options.temperature_scale and not isinstance(found, Planck):
        found = Linear(*options.temperature_scale)
    if not found or infrared.pages[0].bands != 1:
        is_asked = options.emissivity or options.temperature_scale
        why = infrared.lacks_degrees or (is_asked and "it is not one band of radiometric values")
        return None, (f"it gives no degrees, since {why}",) if why else ()
    if not options.emissivity:
        return found, ()
    if isinstance(found, Planck):
        return replace(found, emissivity=options.emissivity), ()
    return found, ("its values are temperatures already, so the emissivity was not applied",)


def _by_unit(picture: Picture) -> Linear | None:
    [band, *_] = picture.bands or [Band()]
    word = (band.unit or "").lower().strip()
    for prefix in ("°", "degrees", "degree", "deg"):
        word = word.removeprefix(prefix).strip(" _")
    if not (unit := _UNITS.get(word)):
        return None
    return Linear(unit.scale * band.scale, unit.scale * band.offset + unit.offset)


def temperatures_of(
    scene: Scene, thermometer: Thermometer, shape: Shape, metadata: Metadata, folder: Path
) -> Temperatures | None:
    """For a result of that shape. The extremes are the sensor's own, before any resampling."""
    degrees, lowest, highest = Degrees(scene.originals[0], thermometer), math.inf, -math.inf
    for region in _in_view(scene):
        values, valid = degrees.read(region)
        known = values if valid is None else values[valid]
        lowest, highest = known.min(initial=lowest), known.max(initial=highest)
    if lowest > highest:
        return None
    to_source = scene.calibration.transforms[0] @ Affine.stretching(shape, scene.shape)
    extremes = float(lowest), float(highest)
    scale = shape[0] // scene.shape[0]
    raster = _raster(placed(degrees, shape, to_source), extremes, metadata, scale, folder)
    return Temperatures(round(extremes[0], 2), round(extremes[1], 2), raster)


def _in_view(scene: Scene) -> Iterator[Region]:
    """Tiles of the box that the result covers in the infrared."""
    shape, (rows, cols) = scene.originals[0].shape, (np.linspace(0, n, 9) for n in scene.shape)
    x, y = scene.calibration.transforms[0](cols, rows[:, None])
    down, across = (
        slice(max(math.floor(places.min() + 0.01), 0), min(math.ceil(places.max() - 0.01), side))
        for places, side in zip((y, x), shape, strict=True)
    )
    return (tile.write for tile in cut_tiles(shape, _TILE_SIDE, region=(down, across)))


def _raster(
    degrees: Source, extremes: tuple[float, float], metadata: Metadata, scale: int, folder: Path
) -> Spliced:
    from pipelines.formats import cog  # GDAL is slow to import.

    layout, pieces = cog.Layout(degrees.shape, 1, degrees.dtype, None, _TILE_SIDE), []
    for _, (rows, cols) in cut_tiles(degrees.shape, _TILE_SIDE):
        values, valid = degrees.read((rows, cols))
        # Enlarging overshoots beside a hot spot, and would report degrees that nothing had.
        pixels = Pixels(values.clip(*extremes), valid)
        pieces.append(piece := Piece(f"degrees-{rows.start}-{cols.start}", None, 0))
        tile = cog.encode_tile(layout, (rows.start, cols.start), pixels, {})
        (folder / piece.name).write_bytes(tile)
    staged = Staging(Store.at(folder.parent), folder.name, pieces)
    described = replace(metadata, bands=(_BAND,), capture=replace(metadata.capture, profile=None))
    return cog.join_tiles(
        layout,
        [cog.StoredTile(partial(staged.read_range, piece)) for piece in pieces],
        lambda _: cog.describing_tags(layout, math.nan, described, scale, {}),
    )
