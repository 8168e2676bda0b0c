"""Trying every shift at once, for each of many scales and rotations, on small copies.

Several pairs of one camera add their correlations, so what each shows faintly stands out.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fusion.engine.tiles import Shape
from fusion.method import Plane
from fusion.scene.registration.edges import Edges, Field, Pair
from fusion.scene.registration.geometry import Grid, about_centre, overlap_grid
from fusion.sources.resampling import Affine
from fusion.sources.warps import tangent_of

POINTS = 128 * 96
_REACH_OF_SHIFTS, _REACH = 0.25, 1 / 3  # As parts of each side of the narrower view.
_PEAK_RADIUS = 6
_TINY = 1e-6


class Match(NamedTuple):
    prominence: float
    """How far its correlation is above those of other shifts, in their standard deviations."""
    transform: Affine


class Peak(NamedTuple):
    prominence: float
    rival: float
    """Near 1 when another shift fits as well, as along a straight edge or over a grating."""
    height: float
    """The correlation itself. Where that is high, prominence hardly grows with it."""


def best_shift(pairs: Sequence[Pair], guess: Affine) -> Match:
    fixed, moving = zip(*pairs, strict=True)
    return next(_matches(fixed, moving, guess, [1], [0], _REACH_OF_SHIFTS))


def best_similarities(
    pairs: Sequence[Pair], guess: Affine, zooms: Sequence[float], degrees: Sequence[float]
) -> list[Match]:
    """The best shift at each zoom and rotation, the most prominent first.

    At a zoom over 1, the moving image has a narrower view than the guess gives it.
    """
    fixed, moving = zip(*pairs, strict=True)
    narrower, wider = [z for z in zooms if z >= 1], [1 / z for z in zooms if z < 1]
    backwards = _matches(moving, fixed, guess.inverse(), narrower, degrees, _REACH)
    matches = [Match(prominence, transform.inverse()) for prominence, transform in backwards]
    matches += _matches(fixed, moving, guess, wider, degrees, _REACH)
    return sorted(matches, key=lambda match: -match.prominence)


def best_of_choices(
    fixed: Sequence[Edges],
    moving: Callable[[int], Edges],
    choices: Sequence[Mapping[int, int]],
    guess: Affine,
    zooms: Sequence[float],
) -> list[tuple[float, Affine]]:
    """For each choice of moving images to go with the fixed: its best correlation, and where.

    A choice pairs them by their numbers. Moving ones are many, so none is kept at its full size.
    """
    every = {number for choice in choices for number in choice.values()}
    shape = moving(min(every)).shape
    grid, canvas = _grid_and_canvas(shape, POINTS / 2, _REACH)
    fields = {number: moving(number).on(grid) for number in every}
    templates = {number: _spectra([field], canvas.shape) for number, field in fields.items()}
    best = [(0.0, guess)] * len(choices)
    energies = [sum(_energy(fields[number]) for number in choice.values()) for choice in choices]
    for zoom in zooms:
        zoomed = canvas.mapped(guess.inverse() @ _about_centre(shape, 1 / zoom, 0))
        seen = [edges.on(zoomed) for edges in fixed]
        scenes, energy = (
            [_spectra([field], canvas.shape) for field in seen],
            sum(map(_energy, seen)),
        )
        for number, choice in enumerate(choices):
            template = [part for own in choice.values() for part in templates[own]]
            scene = [part for own in choice for part in scenes[own]]
            peak, _, backwards = _peak(template, grid, scene, zoomed)
            if (score := peak / (math.sqrt(energy * energies[number]) + _TINY)) > best[number][0]:
                best[number] = score, backwards.inverse()
    return best


def peak_in_place(first: Sequence[Field], second: Sequence[Field]) -> Peak:
    """Of no shift at all."""
    rows, cols = (cv2.getOptimalDFTSize(side) for side in first[0].shape[:2])
    surface = _correlation(_spectra(first, (rows, cols)), _spectra(second, (rows, cols)))
    peak, distant = float(surface[0, 0]), surface.copy()
    nearby = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    distant[np.ix_(nearby, nearby)] = 0
    most = math.sqrt(sum(map(_energy, first)) * sum(map(_energy, second))) + _TINY
    return Peak(peak / _spread(surface), float(distant.max()) / max(peak, _TINY), peak / most)


def _matches(
    narrow: Sequence[Edges],
    wide: Sequence[Edges],
    to_wide: Affine,
    zooms: Sequence[float],
    degrees: Sequence[float],
    reach: float,
) -> Iterator[Match]:
    """Slide all of `narrow` over the enlarged middle of `wide`: each zoom then has equal odds."""
    if not zooms:
        return
    shape = narrow[0].shape
    grid, canvas = _grid_and_canvas(shape, POINTS, reach)
    turns = [grid.mapped(_about_centre(shape, 1, angle)) for angle in degrees]
    templates = [_spectra((each.on(turned) for each in narrow), canvas.shape) for turned in turns]
    for zoom in zooms:
        zoomed = canvas.mapped(to_wide @ _about_centre(shape, 1 / zoom, 0))
        scene = _spectra((each.on(zoomed) for each in wide), canvas.shape)
        for turned, template in zip(turns, templates, strict=True):
            peak, spread, transform = _peak(template, turned, scene, zoomed)
            yield Match(peak / spread, transform)


def _grid_and_canvas(shape: Shape, points: float, reach: float) -> tuple[Grid, Grid]:
    grid = overlap_grid(shape, shape, Affine(), points)
    rows, cols = (cv2.getOptimalDFTSize(round(side * (1 + 2 * reach))) for side in grid.shape)
    corner = Affine(c=(grid.shape[1] - cols) // 2, f=(grid.shape[0] - rows) // 2)
    return grid, Grid(grid.to_image @ corner, (rows, cols))


def _peak(
    template: list[Plane], grid: Grid, scene: list[Plane], canvas: Grid
) -> tuple[float, float, Affine]:
    """Its height, the spread of all shifts, and the transform that it stands for."""
    rows, cols = np.subtract(canvas.shape, grid.shape) + 1
    surface = _correlation(template, scene)[:rows, :cols]
    _, peak, _, (x, y) = cv2.minMaxLoc(surface)
    onto, start = tangent_of(canvas.to_image), tangent_of(grid.to_image)
    return peak, _spread(surface), onto @ Affine(c=x, f=y) @ start.inverse()


def _about_centre(shape: Shape, scale: float, degrees: float) -> Affine:
    return Affine.between_centres(about_centre(shape, scale, degrees)[:2])


def _spectra(fields: Iterable[Field], shape: Shape) -> list[Plane]:
    spectra: list[Plane] = []
    for field in fields:
        padding = 0, shape[0] - field.shape[0], 0, shape[1] - field.shape[1]
        padded = cv2.copyMakeBorder(field, *padding, cv2.BORDER_CONSTANT)
        spectra += [np.asarray(cv2.dft(part)) for part in cv2.split(padded)]
    return spectra


def _correlation(template: list[Plane], scene: list[Plane]) -> Plane:
    first, *others = (
        cv2.mulSpectrums(*parts, 0, conjB=True) for parts in zip(scene, template, strict=True)
    )
    return np.asarray(cv2.idft(sum(others, first), flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))


def _energy(field: Field) -> float:
    return float(np.vdot(field, field))


def _spread(surface: Plane) -> float:
    return float(cv2.meanStdDev(surface)[1].item()) + _TINY
