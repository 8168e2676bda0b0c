"""Turning a thermal camera's picture back into heat: grey levels in which hotter is brighter.

A false-colour palette is a curve through the cube of colours, and a pixel's heat is the place on
that curve which is nearest to its colour.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import Bytes, Floats
from fusion._support.compiled import kernel
from fusion.engine.tiles import Region
from fusion.errors import InputError, unknown_name
from fusion.sources.ranges import nominal_range
from fusion.sources.source import Derived, Image, Pixels, Source, survey_regions

AUTO, WHITE_HOT, BLACK_HOT = "auto", "white-hot", "black-hot"

# Evenly spaced colours from cold to hot. Any other name is a colour map of matplotlib.
_STOPS = {
    "flir-iron": "000000 0f0163 410091 6c00a5 9103a7 b11199 cc2581 e03a60 f05340 fb6d23 ff890b "
    "ffa400 ffbf00 ffd617 ffec46 fcfa95 ffffff",
    "rainbow-hc": "000000 780179 de01e4 6700bb 00119f 0088c6 00d5cd 008654 216500 87a900 dfd700 "
    "aa6900 7c0103 ab1919 d93536 eb9795 fcf8f7",
    "blue-to-red": "0000ff 00ffff 00ff00 ffff00 ff0000",
}
_PALE = " at video levels"  # Some cameras leave black at 16 and white at 235.
_HIGH_CONTRAST = ("rainbow-hc", f"rainbow-hc{_PALE}")
# Makers draw different curves under one name. The one that fits the picture best is taken.
_CURVES = {
    "ironbow": ("flir-iron", f"flir-iron{_PALE}", "inferno", "gnuplot2", "CMRmap"),
    "rainbow": ("jet", "turbo", "rainbow", "blue-to-red", "nipy_spectral", *_HIGH_CONTRAST),
    "rainbow-hc": _HIGH_CONTRAST,
    "hot": ("hot", "afmhot", "gist_heat"),
    **{name: (name,) for name in ("jet", "turbo", "inferno", "magma", "plasma", "viridis")},
}
PALETTE_NAMES = (AUTO, WHITE_HOT, BLACK_HOT, *_CURVES)

# To luminance and chroma. Compression spares luminance most, so it counts double.
_TO_LUMA_CHROMA = np.array(
    [[0.598, 1.174, 0.228], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32
).T
_DROPPED_BITS = 2  # Of each band, so that a table of all colours stays in the processor's cache.
_SAMPLED_PIXELS, _SAMPLED_COLOURS = 2**16, 512
_GREY = "gray"
_LEAST_CHROMA = 12  # A picture with no more colour than this is grey.
# Distances from a curve, in 8-bit levels. Ordinary photographs are about 30 from the nearest.
_GREY_MISFIT, _RECOGNISED_MISFIT, _WORST_MISFIT = 6.0, 18.0, 40.0
_LEAST_SHADES = 16  # Any few colours lie near some curve.


@dataclass(frozen=True)
class Palette:
    name: str
    """As the user gives it."""
    curve: str | None = None
    """None for the two grey palettes."""

    def to_heat(self, picture: Image) -> Image:
        """From (rows, cols, bands) as the camera sent them. False colour gives one 8-bit band."""
        if self.curve:
            return _look_up(np.ascontiguousarray(_as_bytes(picture)), _table(self.curve))[..., None]
        return negative(picture) if self.name == BLACK_HOT else picture


class Heat(Derived):
    """A source, seen through `Palette.to_heat`."""

    def __init__(self, source: Source, palette: Palette) -> None:
        super().__init__(source)
        self._palette = palette
        if palette.curve:
            self.bands, self.dtype = 1, np.dtype(np.uint8)

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        return Pixels(self._palette.to_heat(values), valid)


def require_palette_name(name: str) -> None:
    if name not in PALETTE_NAMES:
        raise unknown_name("palette", name, PALETTE_NAMES)


def choose_palette(name: str, source: Source) -> Palette:
    """The palette that `name` stands for in this picture. Choose once for all frames of a clip.

    Raises:
        InputError: The picture is not in that palette or, for "auto", in any that is known.
    """
    require_palette_name(name)
    if name in (WHITE_HOT, BLACK_HOT):
        return Palette(name)
    if name == AUTO:
        if found := recognise_palette(source):
            return found
        raise InputError(
            "its colours are those of no known palette: name the nearest with --palette, "
            "or set the camera to white-hot"
        )
    if source.bands != 3:
        raise InputError(f"it is not a colour picture, so it is not {name}: use --palette auto")
    sample = _sample(source)
    fit = min(_fit(sample, curve) for curve in _CURVES[name])
    grey = _fit(sample, _GREY)
    if fit.misfit > _WORST_MISFIT or (grey < fit and fit.misfit > _GREY_MISFIT):
        raise InputError(f"its colours are not those of {name}: try --palette auto")
    return Palette(name, fit.curve)


def recognise_palette(source: Source) -> Palette | None:
    """White-hot for any grey picture, and None for colours that follow no known palette."""
    if source.bands != 3 or np.abs((sample := _sample(source))[:, 1:]).max() < _LEAST_CHROMA:
        return Palette(WHITE_HOT)
    names = {curve: name for name, curves in _CURVES.items() for curve in curves}
    fit = min(_fit(sample, curve) for curve in (_GREY, *names))
    if fit.misfit > (_GREY_MISFIT if fit.curve == _GREY else _RECOGNISED_MISFIT):
        return None
    if fit.curve == _GREY:
        return Palette(WHITE_HOT)
    return Palette(names[fit.curve], fit.curve) if fit.shades >= _LEAST_SHADES else None


def negative(values: Image) -> Image:
    """Black for white, within the range of the dtype."""
    return 1 - values if values.dtype.kind == "f" else ~values


class _Fit(NamedTuple):
    """How far colours are from a curve. Text and markers that are burned in count for little."""

    capped_mean: float
    misfit: float
    """The median."""
    shades: int
    curve: str


def _sample(source: Source) -> Floats:
    """Colours from all over a picture, as (count, 3) of luminance and chroma.

    Rare colours get more than their share: at night, only a few warm pixels tell palettes apart.
    """
    regions, random = survey_regions(source.shape), np.random.default_rng(0)
    parts = [np.zeros((0, 3), np.uint8)]
    for values, valid in map(source.read, regions):
        pixels = values.reshape(-1, 3) if valid is None else values[valid]
        parts.append(_as_bytes(pixels[:: len(pixels) * len(regions) // _SAMPLED_PIXELS | 1]))
    colours = np.concatenate(parts)
    if not len(colours):
        return np.zeros((1, 3), np.float32)
    cells = np.ravel_multi_index(tuple(colours.T // 16), (16, 16, 16))
    odds = np.bincount(cells)[cells] ** -0.5
    return random.choice(colours, _SAMPLED_COLOURS, p=odds / odds.sum()) @ _TO_LUMA_CHROMA


def _fit(sample: Floats, curve: str) -> _Fit:
    levels = _nearest(sample, curve)
    distances = np.linalg.norm(sample - _points(curve)[levels], axis=1)
    mean, median = np.minimum(distances, _WORST_MISFIT).mean(), np.median(distances)
    return _Fit(float(mean), float(median), len(np.unique(levels)), curve)


def _nearest(colours: Floats, curve: str) -> Bytes:
    points = _points(curve)
    closeness = colours @ points.T
    closeness -= np.square(points).sum(axis=1) / 2
    return closeness.argmax(axis=1).astype(np.uint8)


@cache
def _points(curve: str) -> Floats:
    """The 256 colours of a curve, as luminance and chroma."""
    if curve.endswith(_PALE):
        scale, black = np.array([219, 224, 224]) / 255, np.full(3, 16) @ _TO_LUMA_CHROMA
        return (_points(curve.removesuffix(_PALE)) * scale + black).astype(np.float32)
    return 255 * colours_of(curve) @ _TO_LUMA_CHROMA


@cache
def colours_of(curve: str) -> Floats:
    """Its 256 colours from cold to hot, as RGB from 0 to 1."""
    from matplotlib import colormaps, colors

    if curve in _STOPS:
        stops = [f"#{stop}" for stop in _STOPS[curve].split()]
        colour_map: colors.Colormap = colors.LinearSegmentedColormap.from_list(curve, stops)
    else:
        colour_map = colormaps[curve]
    return colour_map(np.arange(256))[:, :3].astype(np.float32)


@cache
def _table(curve: str) -> Bytes:
    """The heat of every colour, indexed by the leading bits of red, green and blue."""
    step = 2**_DROPPED_BITS
    centres = np.arange(0, 256, step, dtype=np.float32) + (step - 1) / 2
    cube = np.stack(np.meshgrid(centres, centres, centres, indexing="ij"), axis=-1)
    chunks = (cube @ _TO_LUMA_CHROMA).reshape(-1, _SAMPLED_COLOURS, 3)
    return np.reshape([_nearest(chunk, curve) for chunk in chunks], cube.shape[:3])


def _as_bytes(picture: Image) -> Bytes:
    if picture.dtype == np.uint8:
        return picture
    unit = np.nan_to_num(nominal_range(picture.dtype).to_unit(picture))
    return nominal_range(np.dtype(np.uint8)).from_unit(unit, np.dtype(np.uint8))


@kernel()
def _look_up(picture: Bytes, table: Bytes) -> Bytes:
    heat = np.empty(picture.shape[:2], np.uint8)
    for row in range(picture.shape[0]):
        for col in range(picture.shape[1]):
            red, green, blue = picture[row, col, 0], picture[row, col, 1], picture[row, col, 2]
            heat[row, col] = table[
                red >> _DROPPED_BITS, green >> _DROPPED_BITS, blue >> _DROPPED_BITS
            ]
    return heat
