"""All the checks of one scene. A stack is gone through with two frames in memory at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusion._support.arrays import Floats
from fusion.engine.tiles import cut_tiles
from fusion.errors import InputError
from fusion.quality.health import levels
from fusion.quality.health.alignment import match_edges
from fusion.quality.health.detail import Tally, is_left_out, is_not_sharpened, is_retouched_daylight
from fusion.quality.health.expectations import EXPECTATIONS
from fusion.quality.health.findings import Doubt, Health
from fusion.quality.health.glimpses import Glimpse, View, reduction_for
from fusion.quality.scoring import range_of_result
from fusion.scene.scene import Alignment, Scene
from fusion.sources.resampling import Affine
from fusion.sources.source import Source, as_source

_MOST_MISSING = 1 / 3
_ROOM_FOR_PARALLAX = 1.0  # In pixels of the scene.
_TILE_SIDE = 1024
_LEAVE_NOTHING_TO_GAIN = {Doubt.BLANK_SOURCE, Doubt.FROZEN, Doubt.UNRELATED, Doubt.MISALIGNED}


def check_scene(
    scene: Scene,
    fused: ArrayLike | Source,
    valid_fraction: float | None = None,
    correction: Affine | None = None,
) -> Health:
    """Check a result against its sources. A known `valid_fraction` saves reading all of it.

    `correction` is how the method moved the second source. Only what that leaves counts.
    """
    result = as_source(fused, "the fused image")
    scale = max(result.shape[0] // scene.shape[0], 1)
    if result.shape != (scene.shape[0] * scale, scene.shape[1] * scale):
        raise InputError(f"the fused image has the shape {result.shape}, not {scene.shape}")
    examination = _Examination(_corrected(scene, correction) if correction else scene)
    doubts = examination.doubts(result, Affine(a=scale, e=scale))
    if scene.calibration.alignment is Alignment.UNSURE and Doubt.BLANK_SOURCE not in doubts:
        doubts.add(Doubt.MISALIGNED)
    return Health(
        frozenset(doubts),
        round(scale * max(examination.offsets), 2) if examination.offsets else None,
        _valid_fraction(result) if valid_fraction is None else valid_fraction,
    )


def _corrected(scene: Scene, correction: Affine) -> Scene:
    first, second = scene.calibration.transforms
    transforms = first, second @ correction.inverse()
    corrected = Scene(
        scene.task, scene.originals, replace(scene.calibration, transforms=transforms)
    )
    corrected.pixel_sizes = (
        scene.pixel_sizes
    )  # A slight stretch must not change the overview's size.
    return corrected


class _Seen(NamedTuple):
    role: str
    overview: View
    detailed: View
    """The view in which the task's gain shows."""
    samples: Floats


class _Examination:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._task, self._expected = scene, scene.task, EXPECTATIONS[scene.task.name]
        self._reduction = reduction_for(scene)
        self._tolerance = self._expected.tolerance_at(max(scene.pixel_sizes))
        self.offsets: list[float] = []
        """Between each source and the next, where that can be told."""

    def doubts(self, result: Source, to_result: Affine) -> set[Doubt]:
        scene, task, value_range = self._scene, self._task, range_of_result(self._scene, result)
        glimpse = Glimpse(result, value_range, scene.shape, to_result, self._reduction)
        fused = self._detailed(glimpse)
        sources, tally, doubts = self._sources(), Tally(fused), set[Doubt]()
        first = next(sources)
        doubts.update(self._of_source(first))
        tally.add(first.detailed)
        for earlier, later in pairwise(chain([first], sources)):
            doubts.update(self._of_source(later), self._of_neighbours(earlier, later))
            tally.add(later.detailed)

        if task.sharpens:
            is_open_water = not self.offsets and levels.is_only_noise(later.overview)
            is_dull = is_not_sharpened(earlier.detailed, later.detailed, fused)
            has_no_gain = is_dull and not is_open_water
        elif task.is_stack:
            is_dull = self._expected.adds_sharpness and tally.is_nothing_sharper
            has_no_gain = is_dull or tally.is_nothing_gained
        elif self._expected.has_speckle:
            radar, optical = earlier.detailed, later.detailed
            has_no_gain = is_left_out(radar, optical, fused) or is_left_out(optical, radar, fused)
        else:
            is_unused = is_left_out(earlier.detailed, later.detailed, fused)
            has_no_gain = is_unused or tally.is_a_copy
            if has_no_gain and self._expected.has_daylight:
                has_no_gain = not is_retouched_daylight(earlier.detailed, later.detailed, fused)
        if has_no_gain and doubts.isdisjoint(_LEAVE_NOTHING_TO_GAIN):
            doubts.add(Doubt.NO_DETAIL)
        if task.sharpens and result.bands < scene.bands:
            doubts.add(Doubt.INCOMPLETE)
        return doubts

    def _sources(self) -> Iterator[_Seen]:
        roles = self._task.roles_for(len(self._scene.sources))
        glimpses = Glimpse.of_sources(self._scene, self._reduction)
        for role, glimpse in zip(roles, glimpses, strict=True):
            detailed = self._detailed(glimpse)
            if role in self._task.clipped_roles:  # As the method saw it.
                detailed = detailed._replace(plane=detailed.plane.clip(0, 1))
            yield _Seen(role, glimpse.overview, detailed, glimpse.samples)

    def _detailed(self, glimpse: Glimpse) -> View:
        return glimpse.lines if self._expected.adds_sharpness else glimpse.overview

    def _of_source(self, source: _Seen) -> Iterator[Doubt]:
        view = source.overview
        if levels.is_blank(view):
            yield Doubt.BLANK_SOURCE
            return
        if levels.is_mostly_above_range(view) or (
            source.role not in self._expected.may_saturate and levels.is_clipped(view)
        ):
            yield Doubt.CLIPPED
        if self._expected.has_true_bands and levels.lacks_a_band(source.samples):
            yield Doubt.INCOMPLETE

    def _of_neighbours(self, earlier: _Seen, later: _Seen) -> Iterator[Doubt]:
        first, second = earlier.overview, later.overview
        if levels.is_blank(first) or levels.is_blank(second):
            return
        if self._expected.covers_one_area and _missing_share(first, second) > _MOST_MISSING:
            yield Doubt.INCOMPLETE
        if np.array_equal(earlier.detailed.plane, later.detailed.plane) and first.valid.any():
            self.offsets.append(0.0)
            yield Doubt.FROZEN if self._task.is_stack else Doubt.NO_DETAIL
        elif (match := match_edges(first, second, is_rigid=self._expected.is_rigid)) is None:
            yield from self._of_unmatched(earlier, later)
        elif match.offset is not None:
            offset = match.offset * self._reduction
            may_be_parallax = match.is_partly_in_line and not self._expected.is_rigid
            passes = offset <= self._tolerance + _ROOM_FOR_PARALLAX * may_be_parallax
            if passes or match.is_clear:
                self.offsets.append(offset)
            if not passes and match.is_clear:
                yield Doubt.MISALIGNED

    def _of_unmatched(self, *pair: _Seen) -> Iterator[Doubt]:
        """Darkness, fog and an empty sky leave nothing to match, and are no faults."""
        first, second = (source.overview for source in pair)
        if levels.should_match(first, second, may_be_veiled=self._expected.may_be_veiled):
            yield Doubt.UNRELATED
        for source, partner in (pair, pair[::-1]):
            view, may_be_dark = source.overview, source.role in self._expected.may_be_dark
            is_empty = levels.is_only_noise(view) or levels.is_a_card(view)
            is_night = is_empty and may_be_dark and levels.is_dark(view)
            if is_empty and not is_night and levels.shows_a_scene(partner.overview):
                yield Doubt.BLANK_SOURCE


def _missing_share(first: View, second: View) -> float:
    """Of the area that either shows. A mask on the second, as for clouds, is meant."""
    shown = [view.valid & ~levels.is_fill(view) for view in (first, second)]
    missing = (shown[0] ^ shown[1]) & second.valid
    return int(missing.sum()) / max(int((shown[0] | shown[1]).sum()), 1)


def _valid_fraction(result: Source) -> float:
    if not result.has_gaps:
        return 1.0
    masks = (result.read(tile.write).valid for tile in cut_tiles(result.shape, _TILE_SIDE))
    missing = sum(np.count_nonzero(~mask) for mask in masks if mask is not None)
    return float(1 - missing / (result.shape[0] * result.shape[1]))
