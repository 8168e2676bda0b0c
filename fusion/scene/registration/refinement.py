"""Climbing from a rough transform to the nearest peak of the edge fields' correlation."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.engine.tiles import Shape
from fusion.scene.registration.edges import Edges, Field
from fusion.scene.registration.geometry import Grid, Matrix, overlap_grid
from fusion.scene.registration.search import judge_in_place

Kind = Literal["shift", "affine"]
Doubles = NDArray[np.float64]

CELLS = 12  # Along each side. The pixels of a cell are taken to move, and to err, together.
MIN_SIDE = 24
_MAX_STEPS = 8
_LONGEST_STEP, _SETTLED = 1.0, 0.02  # In points of the grid.


class Fit(NamedTuple):
    matrix: Matrix
    spacing: float
    """Of the grid that it was made on."""
    prominence: float
    rival: float
    """Near 1 when another shift fits as well, as along a straight edge or over a grating."""
    error: float
    """The standard error of a position, over the overlap, in pixels of the fixed image."""


def refine(fixed: Edges, moving: Edges, matrix: Matrix, kind: Kind, points: float) -> Fit:
    """Take Newton steps on a grid of so many points. The start must be right to about two."""
    grid = overlap_grid(fixed.shape, matrix, points)
    if min(grid.shape) < MIN_SIDE:
        return Fit(matrix, grid.spacing, prominence=0, rival=1, error=np.inf)
    target, motions = fixed.on(grid), cell_motions(grid.shape, kind)
    target_slopes = _slopes(target)
    for _ in range(_MAX_STEPS):
        field = moving.on(grid.mapped(matrix))
        pulls, stiffness = _forces(target, target_slopes, field)
        hessian = np.einsum("cip,cij,cjq->pq", motions, stiffness, motions)
        shares = np.einsum("cip,ci->cp", motions, pulls) @ _uphill_inverse(hessian)
        step = shares.sum(axis=0)
        length = np.abs(motions @ step).max()
        step *= _LONGEST_STEP / max(length, _LONGEST_STEP)
        matrix = matrix @ as_matrix(step, grid)
        if length < _SETTLED:
            break
    # The sandwich estimate: the more the cells disagree, the less their sum can be trusted.
    variance = np.square(motions @ shares.T).sum(axis=(1, 2)).mean()
    error = grid.spacing * float(np.sqrt(variance))
    return Fit(matrix, grid.spacing, *judge_in_place(target, field), error)


def _slopes(field: Field) -> tuple[Field, Field]:
    across, down = (cv2.Sobel(field, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return np.asarray(across, np.float32), np.asarray(down, np.float32)


def _forces(
    target: Field, target_slopes: tuple[Field, Field], field: Field
) -> tuple[Doubles, Doubles]:
    """The gradient (cells, 2) and the negated Hessian (cells, 2, 2) of each cell's correlation.

    The Hessian pairs one image's slopes with the other's. Gauss-Newton would pair each with
    itself, count edges that only one sensor sees, and so take steps that are far too short.
    """
    slopes = _slopes(field)
    pulls = [
        _cell_means(target * slope - field * target_slope) / 2
        for target_slope, slope in zip(target_slopes, slopes, strict=True)
    ]
    stiffness = [[_cell_means(first * second) for second in slopes] for first in target_slopes]
    return np.transpose(pulls), np.transpose(stiffness)


def _cell_means(products: NDArray[np.floating]) -> Doubles:
    means = cv2.resize(products, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return means.sum(axis=2, dtype=np.float64).ravel()


def cell_motions(shape: Shape, kind: Kind) -> Doubles:
    """(cells, 2, parameters): how each parameter moves each cell, along x and y."""
    centres = (np.arange(CELLS) + 0.5) / CELLS * 2 - 1
    x, y = np.meshgrid(centres, centres)
    terms = np.stack([np.ones(x.size), x.ravel(), y.ravel()], axis=1)
    return np.kron(terms[:, None, : 1 if kind == "shift" else 3], np.eye(2))


def as_matrix(step: Doubles, grid: Grid) -> Matrix:
    rows, cols = grid.shape
    terms = np.array([[0, 0, 1], [2 / cols, 0, 1 / cols - 1], [0, 2 / rows, 1 / rows - 1]])
    change = step.reshape(-1, 2).T @ terms[: len(step) // 2]
    return np.eye(3) + grid.to_image @ np.vstack([change, np.zeros(3)]) @ np.linalg.inv(
        grid.to_image
    )


def _uphill_inverse(hessian: Doubles) -> Doubles:
    """Away from a peak some curvatures are negative, and plain Newton would walk downhill."""
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return axes / np.maximum(np.abs(curvatures), 1e-9) @ axes.T
