"""Aligning two frames of one camera by their pixels, when they differ in focus or in exposure.

Blur moves the edges that `find_transform` matches, so it sees motion where there is none. Here, in
each cell of a grid, the difference d of the frames is explained from their mean m as::

    d = u · ∇m  +  a + b m  +  c ∇²m + e ∇⁴m

The last four terms take up exposure and blur. Only what is left counts for the motion u.
"""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.tiles import Shape
from fusion.method import Plane
from fusion.scene.registration.edges import Edges, Pair
from fusion.scene.registration.finding import find_transform
from fusion.scene.registration.geometry import Doubles, Matrix, distance, for_opencv
from fusion.sources.resampling import Affine
from fusion.sources.warps import tangent_of

Kind = Literal["shift", "affine"]

_CELLS = 12  # Along each side.
_SMOOTHING = 1.5
_MARGIN = np.ones((15, 15), np.uint8)  # What the filters reach.
_MOST_POINTS = 640 * 480
_MIN_SIDE = 4 * _CELLS
_MAX_STEPS = 6
_SETTLED, _ROUGHLY_SETTLED = 0.01, 0.2  # These and the next two are in pixels.
_NO_MOTION = 0.03
_AGREED = 0.15
_SIGNIFICANT = 2.5  # Standard errors.
_ALIKE = 0.8  # The correlation of slopes over which two frames are in step.
_LEAST_VARIANCE = (0.1 / 255) ** 2


class Motion(NamedTuple):
    matrix: Matrix
    """(3, 3): from the fixed frame to the moving one, with pixel centres at whole numbers."""
    is_sure: bool


class _Fit(NamedTuple):
    matrix: Matrix
    error: float
    """The standard error of a position, in pixels."""
    likeness: float

    def allows(self, matrix: Matrix, slack: float, shape: Shape) -> bool:
        return distance(self.matrix, matrix, shape) <= max(_SIGNIFICANT * self.error, slack)


def find_motion(fixed: Plane, moving: Plane, valid: Mask, kind: Kind) -> Motion:
    """A motion that blur or noise could explain is none at all. So is one that is not found."""
    if min(fixed.shape) < _MIN_SIDE:
        return _by_edges(fixed, moving, valid, kind)
    still, shape = np.eye(3), (fixed.shape[0], fixed.shape[1])
    frames = _Frames(fixed, moving, valid, kind, _MOST_POINTS)
    near = frames.refine(still)
    if near.likeness > _ALIKE and near.allows(still, _NO_MOTION, shape):
        return Motion(still, is_sure=True)
    found = _by_edges(fixed, moving, valid, kind)
    fit = frames.refine(found.matrix)
    if fit.likeness <= _ALIKE:
        return found
    if fit.allows(still, _NO_MOTION, shape):
        return Motion(still, is_sure=True)
    # Where a shift cannot tell the whole story, the search has said so.
    is_sure = found.is_sure or kind == "affine"
    return Motion(found.matrix if fit.allows(found.matrix, _AGREED, shape) else fit.matrix, is_sure)


def slight_motion(fixed: Plane, moving: Plane, valid: Mask) -> Matrix | None:
    """At a small part of the cost. None if the frames are too unlike, or too far apart, to tell."""
    if min(fixed.shape) < _MIN_SIDE:
        return None
    still, shape = np.eye(3), (fixed.shape[0], fixed.shape[1])
    points = min(fixed.size / 3, _MOST_POINTS / 2)
    near = _Frames(fixed, moving, valid, "affine", points).refine(still, _ROUGHLY_SETTLED)
    if near.likeness <= _ALIKE:
        return None
    return still if near.allows(still, _NO_MOTION, shape) else near.matrix


def _by_edges(fixed: Plane, moving: Plane, valid: Mask, kind: Kind) -> Motion:
    found = find_transform([Pair(Edges(fixed, valid), Edges(moving, valid))], [Affine()], kind)
    if not found:
        return Motion(np.eye(3), is_sure=False)
    return Motion(for_opencv(tangent_of(found.transform)), found.is_sure)


class _Frames:
    def __init__(self, fixed: Plane, moving: Plane, valid: Mask, kind: Kind, points: float) -> None:
        layers, spacing = [fixed, moving, valid.astype(np.float32)], 1
        while layers[0].size > points and min(layers[0].shape) >= 2 * _MIN_SIDE:
            layers, spacing = [np.asarray(cv2.pyrDown(layer)) for layer in layers], 2 * spacing
        self._fixed, self._moving = (
            np.asarray(cv2.GaussianBlur(layer, (0, 0), _SMOOTHING), np.float32)
            for layer in layers[:2]
        )
        has_data = (layers[2] > 0.99).view(np.uint8)
        self._known = np.asarray(cv2.erode(has_data, _MARGIN, borderValue=0), np.uint8)
        rows, cols = (side // _CELLS * _CELLS for side in self._fixed.shape)
        self._shape, self._spacing = (rows, cols), spacing
        self._to_image, self._motions = np.diag([spacing, spacing, 1.0]), _cell_motions(kind)

    def refine(self, matrix: Matrix, settled: float = _SETTLED) -> _Fit:
        motions = self._motions
        for _ in range(_MAX_STEPS):
            pulls, stiffness, likeness = self._forces(matrix)
            inverse = np.linalg.pinv(np.einsum("cip,cij,cjq->pq", motions, stiffness, motions))
            step = -inverse @ np.einsum("cip,ci->p", motions, pulls)
            matrix = matrix @ self._as_matrix(step)
            if np.abs(motions @ step).max() < settled or likeness < _ALIKE / 4:
                break
        # The sandwich estimate: the more the cells disagree, the less their sum can be trusted.
        left_over = pulls + np.einsum("cij,cj->ci", stiffness, motions @ step)
        shares = np.einsum("cip,ci->cp", motions, left_over) @ inverse
        variance = np.square(motions @ shares.T).sum(axis=(1, 2)).mean()
        return _Fit(matrix, self._spacing * math.sqrt(variance), likeness)

    def _forces(self, matrix: Matrix) -> tuple[Doubles, Doubles, float]:
        """Each cell's normal equations for u, weighed by how well it fits; and the likeness."""
        to_image, fixed = self._to_image, self._fixed
        warp, size = (np.linalg.inv(to_image) @ matrix @ to_image)[:2], fixed.shape[::-1]
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        moved = np.asarray(
            cv2.warpAffine(self._moving, warp, size, None, flags, cv2.BORDER_REPLICATE), np.float32
        )
        known = self._known * cv2.warpAffine(self._known, warp, size, flags=cv2.WARP_INVERSE_MAP)
        mean = (fixed + moved) / 2
        curvature = cv2.Laplacian(mean, -1, ksize=3)
        blur = [curvature, cv2.Laplacian(curvature, -1, ksize=3)]
        terms = [np.ones_like(mean), mean - mean.mean(), *blur, *_slopes(mean), moved - fixed]
        cells = self._in_cells([term * known for term in terms])
        sums = (cells @ cells.transpose(0, 2, 1)).astype(float)

        others, cross, own = sums[:, :4, :4], sums[:, :4, 4:], sums[:, 4:, 4:]
        left = own - cross.transpose(0, 2, 1) @ np.linalg.pinv(others, 1e-9) @ cross
        variance = left[:, 2, 2].clip(0) / np.maximum(others[:, 0, 0], 1) + _LEAST_VARIANCE
        weights = 1 / (variance + np.median(variance))
        first, second = (np.stack(_slopes(plane)) * known for plane in (fixed, moved))
        likeness = np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
        return left[:, :2, 2] * weights[:, None], left[:, :2, :2] * weights[:, None, None], likeness

    def _as_matrix(self, step: Doubles) -> Matrix:
        rows, cols = self._shape
        terms = np.array([[0, 0, 1], [2 / cols, 0, 1 / cols - 1], [0, 2 / rows, 1 / rows - 1]])
        change = np.vstack([step.reshape(-1, 2).T @ terms[: len(step) // 2], np.zeros(3)])
        return np.eye(3) + self._to_image @ change @ np.linalg.inv(self._to_image)

    def _in_cells(self, planes: list[Plane]) -> Plane:
        """(cells, planes, pixels of a cell)."""
        rows, cols = self._shape
        cut = np.stack(planes)[:, :rows, :cols].reshape(
            -1, _CELLS, rows // _CELLS, _CELLS, cols // _CELLS
        )
        return cut.transpose(1, 3, 0, 2, 4).reshape(_CELLS**2, len(planes), -1)


def _cell_motions(kind: Kind) -> Doubles:
    """(cells, 2, parameters): how each parameter moves each cell, along x and y."""
    centres = (np.arange(_CELLS) + 0.5) / _CELLS * 2 - 1
    x, y = np.meshgrid(centres, centres)
    terms = np.stack([np.ones(x.size), x.ravel(), y.ravel()], axis=1)
    return np.kron(terms[:, None, : 1 if kind == "shift" else 3], np.eye(2))


def _slopes(plane: Plane) -> list[Plane]:
    return [np.asarray(cv2.Sobel(plane, -1, dx, 1 - dx, scale=1 / 8)) for dx in (1, 0)]
