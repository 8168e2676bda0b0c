"""What every metric is given: the planes, and the work that several metrics share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fusion._support.arrays import Bytes, Mask
from fusion.errors import InputError
from fusion.quality.metrics.histograms import Counts, joint_histogram
from fusion.quality.metrics.tiles import Grey, Region
from fusion.sources.source import fill_gaps, survey_regions

Result = TypeVar("Result")


class Sample(NamedTuple):
    """A part of a scene that is small enough to transform. Gaps repeat the nearest valid pixel."""

    sources: list[Grey]
    fused: Grey
    valid: Mask
    in_colour: Bytes
    """The fused image as RGB where that is known, else as `fused`."""


class Scene:
    """Sources and their fused image, cut down to the bounding box of the valid pixels.

    The cut makes a scene in a rectangular collar score exactly as its interior does.
    `valid` is None when no invalid pixel is left.
    """

    def __init__(
        self,
        sources: Sequence[Grey],
        fused: Grey,
        valid: Mask | None = None,
        in_colour: Bytes | None = None,
    ) -> None:
        _check_planes(sources, fused, valid)
        box = np.s_[:, :] if valid is None else _bounding_box(valid)
        self.sources = tuple(source[box] for source in sources)
        self.fused = fused[box]
        self._in_colour = self.fused if in_colour is None else in_colour[box]
        self.valid = None if valid is None or valid[box].all() else valid[box]
        self._shared: dict[object, Any] = {}

    @property
    def is_empty(self) -> bool:
        return self.fused.size == 0

    def shared(self, work: Callable[["Scene"], Result]) -> Result:
        """Do work once, however many metrics ask for it."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]

    def samples(self) -> Iterator[Sample]:
        """For metrics that cannot stream: the scene or, if it is large, the survey's windows."""
        for region in survey_regions((self.fused.shape[0], self.fused.shape[1])):
            planes = [plane[region] for plane in (*self.sources, self.fused)]
            valid = np.ones(planes[0].shape, bool) if self.valid is None else self.valid[region]
            if valid.any():
                *sources, fused = (
                    np.ascontiguousarray(plane).reshape(valid.shape)
                    for plane in fill_gaps(planes, valid)
                )
                yield Sample(sources, fused, valid, self._in_colour[region])

    @cached_property
    def fused_against_sources(self) -> tuple[Counts, ...]:
        """One joint histogram for each source, indexed [source level, fused level]."""
        return tuple(joint_histogram(source, self.fused, self.valid) for source in self.sources)

    @cached_property
    def first_against_second(self) -> Counts:
        """The joint histogram of the first two sources."""
        return joint_histogram(self.sources[0], self.sources[1], self.valid)

    @cached_property
    def fused_against_neighbours(self) -> tuple[Counts, Counts]:
        """Joint histograms of fused pixels with the next to the right, and with the next below."""

        def count_pairs(these: Region, following: Region) -> Counts:
            masks = [] if self.valid is None else [self.valid[these], self.valid[following]]
            return joint_histogram(self.fused[these], self.fused[following], *masks)

        return count_pairs(np.s_[:, :-1], np.s_[:, 1:]), count_pairs(np.s_[:-1, :], np.s_[1:, :])


def _check_planes(sources: Sequence[Grey], fused: Grey, valid: Mask | None) -> None:
    if len(sources) == 0:
        raise InputError("metrics need at least one source")
    for plane in (fused, *sources):
        if plane.dtype != np.uint8 or plane.ndim != 2:
            raise InputError(f"metrics need 2-D uint8 planes, not {plane.ndim}-D {plane.dtype}")
        if plane.shape != fused.shape:
            raise InputError(f"a source has shape {plane.shape}, the fused image {fused.shape}")
    if valid is not None and (valid.dtype != np.bool_ or valid.shape != fused.shape):
        raise InputError(
            f"the mask must be bool of shape {fused.shape}, not {valid.dtype} of {valid.shape}"
        )


def _bounding_box(valid: Mask) -> Region:
    rows, cols = np.flatnonzero(valid.any(axis=1)), np.flatnonzero(valid.any(axis=0))
    if rows.size == 0:
        return np.s_[:0, :0]
    return np.s_[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
