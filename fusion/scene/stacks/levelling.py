"""Frames of a focus stack that are unlike the others: brighter, darker, or of something else.

Frames are compared by the means of large cells, which focus hardly changes. A frame is touched
only where the evidence is plain, so an even stack is fused exactly as it was given.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.colour import luminance
from fusion.engine.tiles import Region, shape_of
from fusion.sources.ranges import Range
from fusion.sources.source import Source, fill_gaps, survey_regions

_CELLS_PER_SIDE, _CELLS_PER_WINDOW_SIDE, _LEAST_CELLS = 12, 5, 9
_POINTS_PER_CELL_SIDE = 8
_UNEVEN, _NEGLIGIBLE = 0.05, 0.015  # As shares of a frame's brightness.
_MOST_GAIN = 4
_UNEXPLAINED = 0.4  # Levelling must leave less than this of the difference between two frames.
_DARK, _BURNT_OUT = 8 / 255, 0.98
_LEAST_CONTRAST = 8 / 255
_ALIKE, _UNLIKE = 0.9, 0.5  # Correlations of cells.


class Level(NamedTuple):
    """For each band, what brings a frame to the level of another."""

    gain: Floats
    offset: Floats

    def applied(self, frame: Floats, reference: Floats) -> Floats:
        levelled = np.minimum(frame * self.gain + self.offset, np.maximum(frame, 1))
        # A burnt-out highlight says only "at least this bright", and would turn into a grey patch.
        burnt_out = np.clip((frame - _BURNT_OUT) / (1 - _BURNT_OUT), 0, 1)
        return levelled + burnt_out * np.maximum(reference - levelled, 0)


class Levelling(NamedTuple):
    reference: int = 0
    levels: dict[int, Level] = {}
    left_out: tuple[int, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        remarks = {
            f"levelled to the brightness of frame {self.reference + 1}": self.levels,
            "left out, as blank or unlike the others": self.left_out,
        }
        return tuple(f"{what}: {_listed(list(which))}" for what, which in remarks.items() if which)


def find_levelling(frames: Sequence[Source], value_range: Range) -> Levelling:
    regions, bands = survey_regions(frames[0].shape)[::3], max(frame.bands for frame in frames)
    most = _CELLS_PER_SIDE if len(regions) == 1 else _CELLS_PER_WINDOW_SIDE
    sides = [min(side // _POINTS_PER_CELL_SIDE, most) for side in shape_of(regions[0])]
    if len(regions) * sides[0] * sides[1] < _LEAST_CELLS:
        return Levelling()
    looks = [_Look.at(frame, value_range, regions, sides) for frame in frames]
    known = np.logical_and.reduce([look.known for look in looks])
    if known.sum() < _LEAST_CELLS:
        return Levelling()
    means = np.array([look.points[known].mean(axis=(1, 2)) for look in looks])
    left_out = _odd_frames(means)

    kept = [number for number in means.mean(axis=1).argsort().tolist() if number not in left_out]
    reference = max(kept[(len(kept) - 1) // 2], kept[len(kept) // 2], key=lambda n: looks[n].detail)
    target, levels, changes = looks[reference].points[known], {}, {}
    if target.std() < _LEAST_CONTRAST / 2:
        return Levelling()
    for number in sorted(set(kept) - {reference}):
        if frames[number].bands != bands or frames[reference].bands != bands:
            continue
        points = looks[number].points[known]
        if level := _level(points, target):
            brightness = np.maximum(points.mean(axis=(0, 1)), _DARK)
            changes[number] = np.abs(level.gain - 1 + level.offset / brightness).max()
            levels[number] = level
    if max(changes.values(), default=0) < _UNEVEN:
        return Levelling(left_out=left_out)
    return Levelling(
        reference, {n: levels[n] for n in levels if changes[n] > _NEGLIGIBLE}, left_out
    )


class _Look(NamedTuple):
    points: Floats
    """(cells, points of a cell, bands): a small copy of the frame."""
    known: Mask
    """(cells,): those with data throughout."""
    detail: float

    @classmethod
    def at(
        cls, frame: Source, value_range: Range, regions: list[Region], sides: list[int]
    ) -> "_Look":
        (rows, cols), side = sides, _POINTS_PER_CELL_SIDE
        points, known, detail = [], [], 0.0
        for values, valid in map(frame.read, regions):
            image = value_range.to_unit(fill_gaps([values], valid)[0])
            bands = [_shrunk(band, rows * side, cols * side) for band in image.transpose(2, 0, 1)]
            small = np.dstack(bands).reshape(rows, side, cols, side, -1).swapaxes(1, 2)
            points.append(small.reshape(rows * cols, side**2, -1))
            has_data = np.ones(image.shape[:2]) if valid is None else valid
            known.append(_shrunk(has_data, rows, cols).ravel() > 0.999)
            lines = luminance(np.ascontiguousarray(image[::4]))
            detail += float(np.square(np.diff(lines)).mean() / max(lines.mean(), _DARK) ** 2)
        return cls(np.concatenate(points), np.concatenate(known), detail)


def _shrunk(plane: np.ndarray, rows: int, cols: int) -> Floats:
    floats = np.ascontiguousarray(plane, np.float32)
    return np.asarray(cv2.resize(floats, (cols, rows), interpolation=cv2.INTER_AREA))


def _level(points: Floats, target: Floats) -> Level | None:
    """A gain, as of a flash, or else an offset, as of stray light: if one explains the frame."""
    burnt_out = (np.maximum(points, target) > _BURNT_OUT).mean(axis=(1, 2))
    lit = np.minimum(points, target).mean(axis=(1, 2)) > _DARK / _MOST_GAIN
    if not (usable := lit & (burnt_out < 0.5)).any():
        return None
    usable &= burnt_out <= np.median(burnt_out[usable])
    own, wanted = (each[usable].mean(axis=1) for each in (points, target))
    gain = np.median((wanted + 1e-4) / (own + 1e-4), axis=0).clip(1 / _MOST_GAIN, _MOST_GAIN)
    offset = np.median(wanted - own, axis=0)
    choices = Level(gain, 0 * offset), Level(np.ones_like(gain), offset)

    def misfit(frame: Floats) -> float:
        return float(np.abs((frame - target).mean(axis=1)).mean())

    misfits = [misfit(level.applied(points, target)) for level in choices]
    best = int(misfits[1] < 0.8 * misfits[0])
    return choices[best] if misfits[best] < _UNEXPLAINED * misfit(points) else None


def _odd_frames(means: Floats) -> tuple[int, ...]:
    """Of (frames, cells): the few that share nothing with what most frames agree on."""
    usual = np.median(means, axis=0)
    if len(means) < 3 or usual.std() < _LEAST_CONTRAST:
        return ()
    contrast = means.std(axis=1) / usual.std()
    likeness = (means * (usual - usual.mean())).mean(axis=1) / usual.var() / (contrast + 1e-6)
    differs_all_over = np.median(np.abs(means - usual), axis=1) > _LEAST_CONTRAST
    is_strange = (contrast < 1 / _MOST_GAIN**1.5) | ((likeness < _UNLIKE) & differs_all_over)
    if 3 * is_strange.sum() > len(means) or np.median(likeness[~is_strange]) < _ALIKE:
        return ()
    return tuple(np.flatnonzero(is_strange).tolist())


def _listed(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 8} more" if len(numbers) > 8 else ""
    return ", ".join(f"frame {number + 1}" for number in numbers[:8]) + more
