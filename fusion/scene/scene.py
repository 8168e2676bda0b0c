"""A scene: a task's sources on one grid, from which windows are cut."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.colour import colourfulness, luminance
from fusion.engine.rim import Rim
from fusion.engine.tiles import Region, Shape, cut_tiles, shape_of, whole
from fusion.method import Coarse, Glimpse, Window
from fusion.sources.clouds import Cloudless
from fusion.sources.masks import Masked, Rectangle, without_mask
from fusion.sources.ranges import Range
from fusion.sources.resampling import EDGE_REACH, Affine, placed, unplaced
from fusion.sources.source import (
    SURVEY_PIXELS,
    Image,
    Source,
    Stacked,
    both,
    fill_gaps,
    survey_regions,
)
from fusion.sources.warps import Transform, tangent_of
from fusion.tasks import Task

_OVERVIEW_TILE_SIDE = 256  # In pixels of the overview, at a reduction of 4.
_MOST_FLOATS_READ = 96 * 2**20
_FLOATS_BESIDE_BANDS = 3  # For each pixel of each source: its plane, and a method's work on that.
_GLIMPSE_PIXELS = 256**2
UNSURE = "is unsure"
"""How a warning ends that tells of a search which found no clear match."""


class Alignment(StrEnum):
    """What is known of a calibration's transforms. Cameras store these codes."""

    GIVEN = "given"
    """By the user or by a map, or else assumed: nothing was looked for."""
    IN_LINE = "in-line"
    FOUND = "found"
    UNTOLD = "untold"
    """The pictures have one size, and show too little to say that they do not line up."""
    UNSURE = "unsure"
    """They need aligning, and the transform is a guess."""


@dataclass(frozen=True)
class Calibration:
    """How a scene's sources are brought together. The scenes of a camera share one."""

    ranges: tuple[Range, ...]
    transforms: tuple[Transform, ...]
    """From the scene's grid to each source's."""
    shapes: tuple[Shape, ...]
    placements: tuple[Affine | None, ...]
    """The shapes and the known transforms of the sources that it was made for."""
    warnings: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    """Of the sources that the ranges are for. Release 0.1 did not store them."""
    specks: tuple[Rectangle, ...] = ()
    """Dust and hot pixels of an aligned stack, in the pixels of its frames."""
    levels: tuple[float, ...] = ()
    """Of a camera: the level of each source's background, in its own units."""
    alignment: Alignment = Alignment.GIVEN

    @property
    def is_unsure(self) -> bool:
        """Whether a registration was looked for, and not clearly found."""
        is_open = self.alignment in (Alignment.UNTOLD, Alignment.UNSURE)
        return is_open or any(warning.endswith(UNSURE) for warning in self.warnings)


class Scene:
    """Also the `Sample` that a method surveys."""

    def __init__(self, task: Task, sources: Sequence[Source], calibration: Calibration) -> None:
        self.task, self.calibration, self.originals = task, calibration, tuple(sources)
        self.shape: Shape = sources[task.grid].shape
        self.ranges = calibration.ranges
        self.sources = [
            placed(source, self.shape, transform)
            for source, transform in zip(sources, calibration.transforms, strict=True)
        ]
        self.pixel_sizes = tuple(1 / transform.step for transform in calibration.transforms)
        template = sources[task.template]
        self.dtype, self.value_range = template.dtype, self.ranges[task.template]
        self.bands = max(source.bands for source in sources) if task.is_stack else template.bands
        if task.marks_warm:
            self.bands = 3
        # A survey holds planes alone, so it can afford more pixels than a window.
        share = _MOST_FLOATS_READ // 2 // len(sources)
        self._survey_pixels = min(SURVEY_PIXELS, share)
        self.halo_unit = 1.0
        """The scene's pixels in one pixel of a method's halo."""
        self.darks: Sequence[Sequence[float]] = ()
        """For each source, the count that stands for no light in each band, where that is not 0."""
        self.is_blue_first = False
        """Whether the result's bands are blue, green and red."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.calibration.warnings

    @cached_property
    def rim(self) -> Rim | None:
        """Of the first source's view, where that ends inside the picture. A map's edge is meant."""
        if self.task.is_stack or self.task.sharpens or any(self.calibration.placements):
            return None
        return Rim.of(self.shape, self.originals[0].shape, self.calibration.transforms[0])

    @property
    def largest_side(self) -> int:
        """Of a square that may be read at once, so that memory does not grow with the frames."""
        floats = sum(source.bands + _FLOATS_BESIDE_BANDS for source in self.sources)
        return math.isqrt(_MOST_FLOATS_READ // floats)

    @property
    def images(self) -> list[Image]:
        """The sources whole, on the scene's grid and in their own units."""
        return [source.read(whole(self.shape)).values for source in self.sources]

    def read(self, region: Region) -> tuple[list[Floats], Window]:
        """The sources in a region, mapped to [0, 1], and the window that a method sees of them."""
        return self.read_on_grid(region)

    def read_on_grid(self, region: Region) -> tuple[list[Floats], Window]:
        """As `read`, with one plane for each source whatever the task."""
        return self._with_window(*self._read_in_unit(region), region)

    def _read_in_unit(
        self, region: Region, step: int = 1
    ) -> tuple[list[Floats], list[Mask | None]]:
        images, masks = [], []
        for source, unit in zip(self.sources, self.ranges, strict=True):
            values, valid = source.read(region).thinned(step)
            images.append(unit.to_unit(values))
            masks.append(valid)
        return images, masks

    def _with_window(
        self, images: list[Floats], masks: Sequence[Mask | None], region: Region
    ) -> tuple[list[Floats], Window]:
        valid = _lend_between_frames(images, masks) if self.task.is_stack else both(*masks)
        images = fill_gaps(images, valid)
        planes = np.empty((len(images), *images[0].shape[:2]), np.float32)
        for role, image, plane in zip(
            self.task.roles_for(len(images)), images, planes, strict=True
        ):
            if role in self.task.clipped_roles:
                np.clip(image, 0, 1, out=image)
            plane[:] = luminance(image)
        return images, self._window(planes, valid, region)

    def enlarged(self, scale: int) -> "Scene":
        """The scene on the grid of a method whose output is `scale` times larger."""
        if scale == 1:
            return self
        shape, shrink = (
            (self.shape[0] * scale, self.shape[1] * scale),
            Affine(a=1 / scale, e=1 / scale),
        )
        sources = [placed(source, shape, shrink) for source in self.sources]
        calibration = replace(self.calibration, transforms=(Affine(),) * len(sources))
        return Scene(self.task, sources, calibration)

    def backdrop(self, scale: int) -> Source:
        """What the result shows where nothing is fused: the template, under its masks too."""
        sources = list(map(without_mask, self.originals))
        return (
            Scene(self.task, sources, self.calibration).enlarged(scale).sources[self.task.template]
        )

    def windows(self) -> list[Window]:
        regions = survey_regions(self.shape, self._survey_pixels)
        windows = [self.read(region)[1] for region in regions]
        if len(windows) > 1 and not any(window.valid.any() for window in windows):
            return [self._fullest_window(shape_of(regions[0]))]
        return windows

    def glimpse(self) -> Glimpse:
        regions = survey_regions(self.shape)
        step = math.ceil(
            math.sqrt(len(regions) * math.prod(shape_of(regions[0])) / _GLIMPSE_PIXELS)
        )
        planes, colours = [], []
        for region in regions:
            images, window = self._with_window(*self._read_in_unit(region, step), region)
            planes.append(window.planes[:, window.valid])
            colours.append(images[self.task.template][window.valid])
        if not any(map(len, colours)):  # The little data lies between those pixels.
            window = max(self.windows(), key=lambda window: int(window.valid.sum()))
            return Glimpse(window.planes[:, None, window.valid | ~window.valid.any()])
        return Glimpse(np.hstack(planes)[:, None], colourfulness(np.vstack(colours)[None]))

    @property
    def is_in_bytes(self) -> bool:
        """Whether every source is grey or RGB levels from 0 to 255, on this grid, with no gaps."""
        return all(
            source is original
            and (source.dtype, tuple(unit), source.has_gaps) == (np.uint8, (0, 255), False)
            and source.bands in (1, 3)
            for source, original, unit in zip(
                self.sources, self.originals, self.ranges, strict=True
            )
        )

    def overview(self) -> Window:
        reduction = math.ceil(math.sqrt(math.prod(self.shape) / self._survey_pixels))
        if reduction == 1 and (len(self.sources) == 2 or max(self.shape) <= self.largest_side):
            return self.read_on_grid(whole(self.shape))[1]
        rows, cols = (math.ceil(size / reduction) for size in self.shape)
        planes = np.empty((len(self.sources), rows, cols), np.float32)
        valid = np.empty((rows, cols), bool)
        side = min(_OVERVIEW_TILE_SIDE * 4, self.largest_side)
        for small, _ in cut_tiles((rows, cols), max(side // reduction, 1)):
            tall, wide = (
                slice(span.start * reduction, min(span.stop * reduction, size))
                for span, size in zip(small, self.shape, strict=True)
            )
            window, size = self.read_on_grid((tall, wide))[1], shape_of(small)[::-1]
            for plane, full in zip(planes, window.planes, strict=True):
                plane[small] = cv2.resize(full, size, interpolation=cv2.INTER_AREA)
            valid[small] = window.valid[::reduction, ::reduction]
        [filled] = fill_gaps([planes.transpose(1, 2, 0)], valid)
        window = self._window(
            np.ascontiguousarray(filled.transpose(2, 0, 1)), valid, whole((rows, cols))
        )
        return replace(window, pixel_sizes=tuple(size / reduction for size in self.pixel_sizes))

    def _fullest_window(self, shape: Shape) -> Window:
        """For a scene whose little data lies between the windows of the lattice."""
        windows = (self.read(region)[1] for region, _ in cut_tiles(self.shape, max(shape)))
        return max(windows, key=lambda window: int(window.valid.sum()))

    def _window(self, planes: Floats, valid: Mask | None, region: Region) -> Window:
        return Window(
            planes,
            valid=np.ones(planes.shape[1:], bool) if valid is None else valid,
            origin=(region[0].start, region[1].start),
            pixel_sizes=self.pixel_sizes,
            zeros=tuple(-low / (high - low) for low, high in self.ranges),
            darks=tuple(
                unit.to_unit(np.array(dark))
                for dark, unit in zip(self.darks, self.ranges, strict=False)
            ),
        )


class SharpeningScene(Scene):
    """A sharp source, and bands that methods see on their own coarse grid."""

    def __init__(self, task: Task, sources: Sequence[Source], calibration: Calibration) -> None:
        super().__init__(task, sources, calibration)
        self._coarse, self._to_coarse = sources[1], tangent_of(calibration.transforms[1])
        if not self._to_coarse.is_upright:
            # Methods need the grids' axes to be parallel.
            step = self._to_coarse.step
            shape = math.ceil(self.shape[0] * step), math.ceil(self.shape[1] * step)
            self._coarse = placed(
                sources[1], shape, self._to_coarse @ Affine(a=1 / step, e=1 / step)
            )
            self._to_coarse = Affine(a=step, e=step)
        self.halo_unit = max(1 / self._to_coarse.a, 1 / self._to_coarse.e, 1)
        own = [unplaced(part) for part in _band_files(self._coarse)]
        self._as_stored = own if any(to_own.step != 1 for _, to_own in own) else []

    def read(self, region: Region) -> tuple[list[Floats], Window]:
        coarse, under = self._read_coarse(self._coarse, self._to_coarse, region)
        as_stored = tuple(
            self._read_coarse(part, to_own @ self._to_coarse, region)[0]
            for part, to_own in self._as_stored
        )
        sharp, sharp_valid = self.sources[0].read(region)
        planes = _as_planes(sharp, sharp_valid, self.ranges[0])
        window = self._window(planes, both(sharp_valid, under), region)
        return [], replace(window, coarse=replace(coarse, as_stored=as_stored))

    def _read_coarse(
        self, source: Source, to_source: Affine, region: Region
    ) -> tuple[Coarse, Mask | None]:
        """The bands under a region, and which of its pixels they have data for."""
        x, y = to_source(*(np.arange(span.start, span.stop) + 0.5 for span in region[::-1]))
        (down, rows, rows_covered), (across, cols, cols_covered) = map(
            _coarse_axis, (y, x), source.shape
        )
        bands, valid = source.read((rows, cols))
        is_covered = rows_covered.all() and cols_covered.all()
        covered = None if is_covered else np.outer(rows_covered, cols_covered)
        to_scene = to_source.inverse()
        coarse = Coarse(
            _as_planes(bands, valid, self.ranges[1]),
            valid=np.ones(bands.shape[:2], bool) if valid is None else valid,
            origin=(rows.start, cols.start),
            grid_corner=(to_scene.f, to_scene.c),
            pixel_size=(to_scene.e, to_scene.a),
        )
        return coarse, both(covered, None if valid is None else valid[down].take(across, axis=1))


def _band_files(source: Source) -> Sequence[Source]:
    """What was stacked to make it. A mask over the stack must not hide their grids."""
    if isinstance(source, Cloudless | Masked):
        return _band_files(source.source)
    return source.parts if isinstance(source, Stacked) else ()


def _coarse_axis(places: Image, size: int) -> tuple[Image, slice, Mask]:
    """The coarse pixel under each place, the span of those, and which places are covered."""
    indices = np.clip(np.floor(places).astype(np.intp), 0, size - 1)
    span = slice(max(int(indices[0]) - 2, 0), min(int(indices[-1]) + 3, size))
    return indices - span.start, span, np.abs(places - size / 2) < size / 2 + EDGE_REACH


def _as_planes(values: Image, valid: Mask | None, value_range: Range) -> Floats:
    return value_range.to_unit(fill_gaps([values], valid)[0].transpose(2, 0, 1))


def _lend_between_frames(frames: list[Floats], masks: Sequence[Mask | None]) -> Mask | None:
    """Where a frame has no data, give it its neighbour's. Returns where any frame has some."""
    if all(mask is None for mask in masks):
        return None
    known = [np.ones(frames[0].shape[:2], bool) if mask is None else mask for mask in masks]
    upward = [(frame, frame - 1) for frame in range(1, len(frames))]
    for taker, giver in upward + [pair[::-1] for pair in reversed(upward)]:
        if not known[taker].all():
            frames[taker] = np.where(known[taker][..., None], frames[taker], frames[giver])
            known[taker] = known[taker] | known[giver]
    return both(known[0])
