"""A search, its refinement from coarse to fine, and a verdict on the result."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.method import Plane
from fusion.scene.registration import search
from fusion.scene.registration.edges import Edges
from fusion.scene.registration.geometry import Matrix, distance
from fusion.scene.registration.refinement import MIN_SIDE, Fit, Kind, refine

_CANDIDATES = 4
_MAX_POINTS = 64 * search.POINTS
_FADED = 0.85  # A finer grid that keeps less of the prominence shows detail that is not shared.

_MIN_PROMINENCE = 9.0  # The best of all transforms reaches about 7 between unrelated images.
_MAX_RIVAL = 0.75
# Parts of the diagonal: at 640x480, standard errors of 0.5 and 2 pixels, and a misfit of 4.
_MAX_ERROR = {"shift": 1 / 1600, "affine": 1 / 400}
_MAX_MISFIT = 1 / 200
_NEGLIGIBLE_PIXELS = 0.25


class Found(NamedTuple):
    matrix: Matrix
    """(2, 3): takes (x, y, 1) of the fixed image to (x, y) of the moving one."""
    is_sure: bool


def find_transform(fixed: Plane, moving: Plane, valid: NDArray[np.bool_], kind: Kind) -> Found:
    """Align the edges of two planes of one shape, whatever their contrast.

    Pixel centres are at integers, as for OpenCV's ``WARP_INVERSE_MAP``. The search covers shifts
    of a quarter of each side and, for "affine", about 8 degrees and scales of up to 2.8 either way.

    Images that do not match in one clear way give the identity. Those that do, but too loosely to
    fix the transform, give the best estimate. Neither is sure.
    """
    nothing = Found(np.eye(2, 3), is_sure=False)
    if min(fixed.shape) < MIN_SIDE:
        return nothing
    pair = Edges(fixed, valid), Edges(moving, valid)
    matches = search.best_shift(*pair) if kind == "shift" else search.best_similarities(*pair)
    fit = _best_fit(*pair, [match.matrix for match in matches[:_CANDIDATES]], kind)
    if fit.prominence < _MIN_PROMINENCE or fit.rival > _MAX_RIVAL:
        return nothing

    diagonal = math.hypot(*fixed.shape)
    is_sure = fit.error <= max(_MAX_ERROR[kind] * diagonal, _NEGLIGIBLE_PIXELS)
    if is_sure and kind == "shift":
        freer = _best_fit(*pair, [fit.matrix], "affine")
        is_sure = distance(fit.matrix, freer.matrix, pair[0].shape) <= _MAX_MISFIT * diagonal
    return Found(fit.matrix[:2], is_sure)


def _best_fit(fixed: Edges, moving: Edges, starts: list[Matrix], kind: Kind) -> Fit:
    points = search.POINTS
    fits = (refine(fixed, moving, start, kind, points) for start in starts)
    fit = max(fits, key=lambda candidate: candidate.prominence)
    while points < _MAX_POINTS and fit.spacing > 1:
        points *= 4
        finer = refine(fixed, moving, fit.matrix, kind, points)
        if finer.prominence < _FADED * fit.prominence:
            break
        fit = finer
    return fit
