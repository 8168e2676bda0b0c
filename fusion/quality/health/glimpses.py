"""Small views of a source on the scene's grid, which are all that the checks look at.

A large scene is seen through the survey's lattice of windows, laid side by side, so the checks
read no more of a huge raster than of a photograph. Sources are reduced before they are placed or
turned into floats, since any pass over all their pixels would cost as much as the checks do.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.colour import luminance
from fusion.engine.tiles import Region, Shape, grown, shape_of
from fusion.method import Plane
from fusion.scene.registration.geometry import Matrix, translation
from fusion.scene.scene import Scene
from fusion.sources.ranges import Range
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import Image, Pixels, Source, survey_regions
from fusion.sources.warps import Transform, Warp

_LINE_SPACING = 4  # In pixels of the overview.
_SAMPLES_ALONG_A_SIDE = 32
_OPENCV_TYPES = ("uint8", "uint16", "int16", "float32", "float64")
_INTERPOLATION_REACH = 2
_BLOCK_SIDE, _FEWEST_BLOCKS = 512, 8
_OPAQUE = 255


class View(NamedTuple):
    plane: Plane
    """Luminance, with the source's range mapped to [0, 1], and not clipped."""
    valid: Mask

    @property
    def values(self) -> Plane:
        """Of the valid pixels."""
        return self.plane.ravel() if self.valid.all() else self.plane[self.valid]


class _Window(NamedTuple):
    pixels: Pixels
    shape: Shape
    """On the scene's grid."""
    to_pixels: Matrix
    """A plain matrix, since composing `Affine`s would take a third of the checks' time."""


class Glimpse:
    """A source's windows, read once. `to_source` leads from a grid of `shape` to the source's."""

    def __init__(
        self, source: Source, value_range: Range, shape: Shape, to_source: Transform, reduction: int
    ) -> None:
        if isinstance(to_source, Warp):  # It is straightened at its own size, which costs least.
            shrink = Affine(a=min(to_source.step, 1), e=min(to_source.step, 1))
            small = math.ceil(shape[0] * shrink.e), math.ceil(shape[1] * shrink.a)
            source, to_source = placed(source, small, to_source @ shrink.inverse()), shrink
        self._reduction, self._range = reduction, value_range
        self._lattice = [
            [_read(source, _on_blocks(region, shape), to_source) for region in row]
            for _, row in groupby(survey_regions(shape), key=lambda region: region[0])
        ]

    @classmethod
    def of_sources(cls, scene: Scene, reduction: int) -> Iterator["Glimpse"]:
        parts = zip(scene.originals, scene.ranges, scene.calibration.transforms, strict=True)
        for source, value_range, to_source in parts:
            yield cls(source, value_range, scene.shape, to_source, reduction)

    @cached_property
    def overview(self) -> View:
        """Each pixel is the mean of a square whose side is the reduction."""
        return self._side_by_side(_reduced)

    @cached_property
    def lines(self) -> View:
        """Every few rows at full resolution, which show the finest detail."""
        return self._side_by_side(_sampled_lines)

    @property
    def samples(self) -> Floats:
        """(bands, pixels): valid ones from all over the source."""
        parts = []
        for (values, valid), _, _ in chain(*self._lattice):
            grid = tuple(np.s_[:: 1 + side // _SAMPLES_ALONG_A_SIDE] for side in values.shape[:2])
            chosen = values[grid] if valid is None else values[grid][valid[grid]]
            parts.append(chosen.reshape(-1, values.shape[2]))
        return self._range.to_unit(np.concatenate(parts).T)

    def _side_by_side(self, shrink: Callable[[_Window, int], _Window]) -> View:
        rows = [
            [self._view(shrink(window, self._reduction)) for window in row] for row in self._lattice
        ]
        if len(rows) == len(rows[0]) == 1:
            return rows[0][0]
        for view in chain(*rows):
            view.valid[0] = view.valid[:, 0] = False  # A seam is no edge of the scene.
        return View(*(np.block([[view[n] for view in row] for row in rows]) for n in range(2)))

    def _view(self, window: _Window) -> View:
        values, valid = window.pixels
        plane = luminance(self._range.to_unit(values))
        view = View(plane, np.ones(plane.shape, bool) if valid is None else valid.copy())
        if not (_is_same(window.to_pixels) and plane.shape == window.shape):
            view = _placed(view, window.shape, window.to_pixels)
        view.plane[~view.valid] = 0
        return view


def reduction_for(scene: Scene) -> int:
    """A power of two. Up to 4, averaging loses noise, and hardly an edge that two sensors share."""
    by_size = min(math.sqrt(math.prod(scene.shape)) / 96, 4)
    return 1 << int(math.log2(max(min(max(by_size, *scene.pixel_sizes), *scene.shape), 1)))


def _on_blocks(region: Region, shape: Shape) -> Region:
    """In a large scene, a window is moved onto one block of a GeoTIFF, and so unpacks no others."""
    if min(shape) < _FEWEST_BLOCKS * _BLOCK_SIDE:
        return region
    rows, cols = (
        slice(s.start - s.start % _BLOCK_SIDE, s.stop - s.start % _BLOCK_SIDE) for s in region
    )
    return rows, cols


def _read(source: Source, region: Region, to_source: Affine) -> _Window:
    rows, cols = region
    x, y = to_source(np.array([cols.start, cols.stop]), np.array([[rows.start], [rows.stop]]))
    down, across = (
        slice(first := min(max(int(places.min()), 0), size - 1), max(int(places.max()), first + 1))
        for places, size in zip((y, x), source.shape, strict=True)
    )
    margin = 0 if _is_same(matrix := to_source.matrix) else _INTERPOLATION_REACH
    down, across = grown((down, across), margin, source.shape)
    values, valid = source.read((down, across))
    if values.dtype.name not in _OPENCV_TYPES:
        values = values.astype(np.float64)
    if valid is not None and values.dtype.kind == "f":
        values = np.where(valid[..., None], values, 0)
    corner = translation(-across.start, -down.start)
    to_pixels = corner @ matrix @ translation(cols.start, rows.start)
    return _Window(Pixels(values, valid), shape_of(region), to_pixels)


def _reduced(window: _Window, reduction: int) -> _Window:
    (values, valid), (rows, cols) = window.pixels, window.shape
    to_pixels = window.to_pixels @ np.diag([reduction, reduction, 1])
    while abs(np.linalg.det(to_pixels)) > 1.5**2 and min(values.shape[:2]) > 1:
        values = _halved_bands(values)
        valid = None if valid is None else _halved(_as_alpha(valid)) == _OPAQUE
        to_pixels = np.diag([0.5, 0.5, 1]) @ to_pixels
    return _Window(Pixels(values, valid), (rows // reduction, cols // reduction), to_pixels)


def _sampled_lines(window: _Window, reduction: int) -> _Window:
    (values, valid), (rows, cols), spacing = window.pixels, window.shape, _LINE_SPACING * reduction
    shape = math.ceil(rows / spacing), cols
    if _is_same(window.to_pixels) and values.shape[:2] == window.shape:
        lines = Pixels(values[::spacing], None if valid is None else valid[::spacing])
        return _Window(lines, shape, window.to_pixels)
    spaced = translation(0, (1 - spacing) / 2) @ np.diag([1, spacing, 1])
    return _Window(window.pixels, shape, window.to_pixels @ spaced)


def _placed(view: View, shape: Shape, to_pixels: Matrix) -> View:
    matrix = (translation(-0.5, -0.5) @ to_pixels @ translation(0.5, 0.5))[:2]

    def warped(image: Image, interpolation: int, border: int) -> Image:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, shape[::-1], flags=flags, borderMode=border)

    reach = np.ones((2 * _INTERPOLATION_REACH + 1,) * 2, np.uint8)
    alpha = cv2.erode(_as_alpha(view.valid), reach)
    return View(
        warped(view.plane, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE),
        warped(alpha, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) == _OPAQUE,
    )


def _is_same(matrix: Matrix) -> bool:
    return np.array_equal(matrix, np.eye(3))


def _halved(image: Image) -> Image:
    rows, cols = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * rows, : 2 * cols], (cols, rows), interpolation=cv2.INTER_AREA)


def _halved_bands(values: Image) -> Image:
    """Photographs are interleaved, and go whole. Rasters lie band by band, and may have many."""
    if values.shape[2] <= 4 and values.strides[2] <= values.strides[1]:
        return np.atleast_3d(_halved(values))
    return np.dstack([_halved(band) for band in values.transpose(2, 0, 1)])


def _as_alpha(valid: Mask) -> Image:
    return valid.view(np.uint8) * np.uint8(_OPAQUE)
