"""What tells where one sensor's picture lies on another's, beside a scene's own pixels."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from fusion._support.arrays import AnyFloats, Floats
from fusion.engine.tiles import Shape
from fusion.sources.resampling import Affine
from fusion.sources.source import Source

ASPECT_TOLERANCE = 0.01


class Optics(NamedTuple):
    """What the files say of the grid's sensor and of the other one."""

    widening: float = 1.0
    """How many times as wide, for their height, the grid's pixels are as the other's."""
    magnification: float | None = None
    """The other's focal length over the grid's, each in its own pixels."""
    stated: Affine | None = None
    """Where one camera says that its two pictures lie. It holds unless a search is sure."""

    def allow(self, transform: Affine, source: Shape) -> bool:
        """Whether it distorts by under 1%, or by the one pixel that rounding a small size costs."""
        tolerance = max(ASPECT_TOLERANCE, 1 / min(source))
        aspects = transform.e, transform.e * self.widening
        return any(math.isclose(transform.a, aspect, rel_tol=tolerance) for aspect in aspects)

    def by_lenses(self, grid: Shape, source: Shape) -> Affine | None:
        if self.magnification is None:
            return self.stated
        return _about_middles(grid, source, self.magnification, self.widening)

    def framings(self, grid: Shape, source: Shape) -> list[Affine]:
        """Makers fit a picture of another shape inside the frame, squeeze it, or crop it."""
        if self.stated:
            return [self.stated]
        stretched = Affine.stretching(grid, source)
        if self.allow(stretched, source):
            return [stretched]
        cropped = centred(grid, source, self.widening, fills_grid=True)
        return [centred(grid, source, self.widening), stretched, cropped]


class Film(NamedTuple):
    """Some seconds of one sensor."""

    times: AnyFloats
    frames: Floats
    """(frames, rows, cols): thumbnails in [0, 1]."""
    shrink: Affine
    """From the sensor's pixels to the thumbnails'."""


class Clues(NamedTuple):
    """What else tells how a scene's sensors lie. It is only read if the scene leaves that open."""

    optics: Optics = Optics()
    moments: Callable[[], Iterable[Sequence[Source]]] = tuple
    """The same sources at other times."""
    films: Callable[[], Iterable[tuple[Film, Film]]] = tuple
    """The grid's sensor, and the other, while something moves."""
    reach: float = 0.0
    """The most seconds by which their clocks may be apart."""


NO_CLUES = Clues()


def centred(grid: Shape, source: Shape, widening: float, *, fills_grid: bool = False) -> Affine:
    """Undistorted, and just inside the grid, or just covering it."""
    step = (min if fills_grid else max)(source[0] / grid[0], source[1] / (grid[1] * widening))
    return _about_middles(grid, source, step, widening)


def _about_middles(grid: Shape, source: Shape, step: float, widening: float) -> Affine:
    across = step * widening
    left, top = source[1] - across * grid[1], source[0] - step * grid[0]
    return Affine(a=across, c=left / 2, e=step, f=top / 2)
