"""Trying every shift at once, for each of many scales and rotations, on small copies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fusion.engine.tiles import Shape
from fusion.method import Plane
from fusion.scene.registration.edges import Edges, Field
from fusion.scene.registration.geometry import Grid, Matrix, about_centre, overlap_grid, translation

POINTS = 128 * 96
_REACH = 0.25  # The largest shift, as a part of each side of the narrower view.
_ZOOMS = 1.05 ** np.arange(22)
_DEGREES = (-6, -3, 0, 3, 6)
_PEAK_RADIUS = 6
_TINY = 1e-6


class Match(NamedTuple):
    prominence: float
    """How far its correlation is above those of other shifts, in their standard deviations."""
    matrix: Matrix


def best_shift(fixed: Edges, moving: Edges) -> list[Match]:
    return list(_matches(fixed, moving, zooms=[1], degrees=[0]))


def best_similarities(fixed: Edges, moving: Edges) -> list[Match]:
    """The best shift at each scale and rotation, the most prominent first."""
    matches = list(_matches(fixed, moving, _ZOOMS.tolist(), _DEGREES))
    for prominence, backwards in _matches(moving, fixed, _ZOOMS[1:].tolist(), _DEGREES):
        matches.append(Match(prominence, np.linalg.inv(backwards)))
    return sorted(matches, key=lambda match: -match.prominence)


def judge_in_place(first: Field, second: Field) -> tuple[float, float]:
    """The prominence of no shift at all, and the best distant shift's correlation over its own."""
    rows, cols = (cv2.getOptimalDFTSize(side) for side in first.shape[:2])
    surface = _correlation(_spectrum(first, (rows, cols)), _spectrum(second, (rows, cols)))
    peak, distant = float(surface[0, 0]), surface.copy()
    nearby = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    distant[np.ix_(nearby, nearby)] = 0
    return peak / _spread(surface), float(distant.max()) / max(peak, _TINY)


def _matches(
    narrow: Edges, wide: Edges, zooms: Sequence[float], degrees: Sequence[float]
) -> Iterator[Match]:
    """Slide all of `narrow` over the enlarged middle of `wide`: each zoom then has equal odds."""
    grid = overlap_grid(narrow.shape, np.eye(3), POINTS)
    rows, cols = (cv2.getOptimalDFTSize(round(side * (1 + 2 * _REACH))) for side in grid.shape)
    spare_rows, spare_cols = rows - grid.shape[0], cols - grid.shape[1]
    canvas = Grid(grid.to_image @ translation(-spare_cols / 2, -spare_rows / 2), (rows, cols))
    turns = [grid.mapped(about_centre(narrow.shape, degrees=angle)) for angle in degrees]
    templates = [_spectrum(narrow.on(turned), canvas.shape) for turned in turns]
    for zoom in zooms:
        zoomed = canvas.mapped(about_centre(wide.shape, 1 / zoom))
        scene = _spectrum(wide.on(zoomed), canvas.shape)
        for turned, template in zip(turns, templates, strict=True):
            surface = _correlation(template, scene)[: spare_rows + 1, : spare_cols + 1]
            _, peak, _, place = cv2.minMaxLoc(surface)
            matrix = zoomed.to_image @ translation(*place) @ np.linalg.inv(turned.to_image)
            yield Match(peak / _spread(surface), matrix)


def _spectrum(field: Field, shape: Shape) -> list[Plane]:
    padding = 0, shape[0] - field.shape[0], 0, shape[1] - field.shape[1]
    padded = cv2.copyMakeBorder(field, *padding, cv2.BORDER_CONSTANT)
    return [np.asarray(cv2.dft(part)) for part in cv2.split(padded)]


def _correlation(template: list[Plane], scene: list[Plane]) -> Plane:
    real, imaginary = (
        cv2.mulSpectrums(*parts, 0, conjB=True) for parts in zip(scene, template, strict=True)
    )
    return np.asarray(cv2.idft(real + imaginary, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))


def _spread(surface: Plane) -> float:
    return float(surface.std()) + _TINY
