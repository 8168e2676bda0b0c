"""A scene: its sources, checked and on one grid, from which windows are cut."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fusion.colour import Floats, luminance
from fusion.errors import InputError, SettingsError, unknown_name
from fusion.method import Window
from fusion.ranges import Image, Range, find_range
from fusion.tasks import Task
from fusion.tiles import Region

_SURVEY_PIXELS = 2048**2
_SURVEY_WINDOWS_PER_SIDE = 4
_SURVEY_WINDOW_SIDE = 512
_ASPECT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Scene:
    """Also the `Sample` that a method surveys."""

    task: Task
    images: tuple[Image, ...]
    """(rows, cols, bands) each, in their own units."""
    ranges: tuple[Range, ...]
    pixel_sizes: tuple[float, ...]
    warnings: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.images[0].shape[0], self.images[0].shape[1]

    def read(self, region: Region) -> tuple[list[Floats], Window]:
        """The sources in a region, mapped to [0, 1], and the window that a method sees of them."""
        images = [
            value_range.to_unit(np.ascontiguousarray(image[region]))
            for image, value_range in zip(self.images, self.ranges, strict=True)
        ]
        valid = np.ones(images[0].shape[:2], bool)
        for stored, image in zip(self.images, images, strict=True):
            if stored.dtype.kind == "f":
                valid &= np.isfinite(image).all(axis=2)
        for role, image in zip(self.task.roles_for(len(images)), images, strict=True):
            if not valid.all():
                image[~valid] = 0
            if role in self.task.clipped_roles:
                np.clip(image, 0, 1, out=image)
        planes = np.stack([luminance(image) for image in images])
        origin = region[0].start, region[1].start
        return images, Window(planes, valid, origin, self.pixel_sizes)

    def overview(self) -> Window:
        rows, cols = self.shape
        reduction = math.ceil(math.sqrt(rows * cols / _SURVEY_PIXELS))
        shape = max(rows // reduction, 1), max(cols // reduction, 1)
        reduced = replace(
            self,
            images=tuple(_resized(image, shape) for image in self.images),
            pixel_sizes=tuple(size / reduction for size in self.pixel_sizes),
        )
        return reduced.read((slice(0, shape[0]), slice(0, shape[1])))[1]

    def windows(self) -> list[Window]:
        if math.prod(self.shape) <= _SURVEY_PIXELS:
            return [self.overview()]
        row_spans, col_spans = map(_survey_spans, self.shape)
        return [self.read((rows, cols))[1] for rows in row_spans for cols in col_spans]


def prepare_scene(
    task: Task, sources: Sequence[ArrayLike], ranges: Mapping[str, Range] | None = None
) -> Scene:
    """Check the sources against the task, find their ranges, and bring them to one grid."""
    roles, given = task.roles_for(len(sources)), ranges or {}
    names = [f"{role} {n}" for n, role in enumerate(roles, 1)] if task.is_stack else list(roles)
    images = [as_image(source, name) for source, name in zip(sources, names, strict=True)]
    if task.is_stack:
        _require_alike(images, names)
        found = [given.get(roles[0]) or find_range(images)] * len(images)
    else:
        found = [
            given.get(role) or find_range([image])
            for role, image in zip(roles, images, strict=True)
        ]

    template, template_name = images[task.template], names[task.template]
    warnings = []
    for name, image in zip(names, images, strict=True):
        if image.shape[:2] != template.shape[:2]:
            sizes = f"{name} is {_size(image)} and {template_name} is {_size(template)}"
            if not math.isclose(_aspect(image), _aspect(template), rel_tol=_ASPECT_TOLERANCE):
                raise InputError(f"{sizes}: their shapes differ, so align and crop them first")
            warnings.append(f"{sizes}: their fields of view were taken as equal")
    return Scene(
        task,
        images=tuple(_resized(image, (template.shape[0], template.shape[1])) for image in images),
        ranges=tuple(found),
        pixel_sizes=tuple(template.shape[1] / image.shape[1] for image in images),
        warnings=tuple(warnings),
    )


def check_ranges(task: Task, ranges: Mapping[str, Sequence[float]] | None) -> dict[str, Range]:
    """The user's ranges by role, once they are known to make sense."""
    checked = {}
    for role, bounds in (ranges or {}).items():
        if role not in task.roles:
            raise unknown_name("role", role, task.roles)
        if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
            raise SettingsError(f"the range of {role} must be a low and a higher value: {bounds}")
        checked[role] = Range(*map(float, bounds))
    return checked


def as_image(pixels: ArrayLike, name: str) -> Image:
    """An array of (rows, cols, bands), in the machine's byte order."""
    image = np.asarray(pixels)
    if image.ndim not in (2, 3) or image.size == 0:
        raise InputError(f"{name} has the shape {image.shape}, not (rows, cols[, bands])")
    if image.dtype.kind == "b":
        image = image.astype(np.uint8) * 255
    if image.dtype.kind not in "uif":
        raise InputError(f"{name} holds {image.dtype} values, not integers or floats")
    return np.atleast_3d(image.astype(image.dtype.newbyteorder("="), copy=False))


def _require_alike(frames: Sequence[Image], names: Sequence[str]) -> None:
    bands = max(frame.shape[2] for frame in frames)
    for name, frame in zip(names, frames, strict=True):
        if frame.shape[:2] != frames[0].shape[:2] or frame.dtype != frames[0].dtype:
            raise InputError(
                f"{name} is {_size(frame)} {frame.dtype} and {names[0]} is "
                f"{_size(frames[0])} {frames[0].dtype}: a stack needs one size and bit depth"
            )
        if frame.shape[2] not in (1, bands):
            raise InputError(f"{name} has {frame.shape[2]} bands, and another has {bands}")


def _resized(image: Image, shape: tuple[int, int]) -> Image:
    if image.shape[:2] == shape:
        return image
    filter_kind = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_CUBIC
    if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
        image = image.astype(np.float64)  # OpenCV resizes no other types.
    return np.atleast_3d(cv2.resize(image, shape[::-1], interpolation=filter_kind))


def _survey_spans(size: int) -> list[slice]:
    side = min(size, _SURVEY_WINDOW_SIDE)
    starts = np.linspace(0, size - side, min(size // side, _SURVEY_WINDOWS_PER_SIDE), dtype=int)
    return [slice(int(start), int(start) + side) for start in starts]


def _size(image: Image) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"


def _aspect(image: Image) -> float:
    return image.shape[1] / image.shape[0]
