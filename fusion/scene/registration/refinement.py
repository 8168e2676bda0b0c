"""Climbing from a rough transform to the nearest peak of the edge fields' correlation.

The overlap is cut into cells, and each is correlated once at every small shift. A change of the
transform is a different shift in each cell, so the climb itself touches no pixels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads its slow parts on first use.

from fusion._support.arrays import Floats
from fusion.scene.registration.cells import correlate_cells
from fusion.scene.registration.edges import Pair
from fusion.scene.registration.geometry import Doubles, overlap_grid
from fusion.scene.registration.model import BEND, PERSPECTIVE, STRAIN, Model
from fusion.scene.registration.search import peak_in_place

MIN_SIDE = 24
_CELLS = 12  # Along each side. The pixels of a cell are taken to move, and to err, together.
_REACH = 4  # This and the next three are in points of the grid.
_NUDGE = 0.25
_SETTLED, _NEGLIGIBLE = 0.1, 0.25
_MOST_ROUNDS = 4
_WEIGHT = 6.0  # Of a standard deviation of correlation, against the terms' unlikeliness.
_AROUND = _NUDGE * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1]])


class Fit(NamedTuple):
    model: Model
    spreads: Doubles
    points: float
    spacing: float
    """Both are of the grid that it was made on."""
    prominence: float = 0
    rival: float = 1
    height: float = 0
    error: float = math.inf
    """The standard error of a position, over the overlap, in pixels of the fixed image."""
    climb: "_Climb | None" = None

    def pruned(self) -> Model:
        """Without the terms that move next to nothing."""
        return self.model._replace(terms=self.climb.pruned()) if self.climb else self.model


def refine(pairs: Sequence[Pair], model: Model, spreads: Doubles, points: float) -> Fit:
    """On a grid of so many points. The start must be right to about three of them."""
    grid = overlap_grid(pairs[0].fixed.shape, pairs[0].moving.shape, model.transform, points)
    if min(grid.shape) < MIN_SIDE:
        return Fit(model, spreads, points, grid.spacing)
    targets = [pair.fixed.on(grid) for pair in pairs]
    rows, cols = (np.indices((_CELLS, _CELLS)).reshape(2, -1) + 0.5) / _CELLS
    centres = grid.to_image(cols * grid.shape[1], rows * grid.shape[0])
    for _ in range(_MOST_ROUNDS):
        fields = [pair.moving.on(grid.mapped(model.transform)) for pair in pairs]
        surfaces = [
            correlate_cells(*both, _CELLS, _REACH) for both in zip(targets, fields, strict=True)
        ]
        motions = model.motions(*centres) / grid.spacing
        climb = _Climb(np.sum(surfaces, axis=0), motions, model.terms, spreads)
        terms = climb.summit(spreads)
        step, model = motions @ (terms - model.terms), model._replace(terms=terms)
        if _length(step) < _SETTLED:
            break
    error = grid.spacing * climb.error(terms)
    return Fit(model, spreads, points, grid.spacing, *peak_in_place(targets, fields), error, climb)


class _Climb:
    """Maximises the cells' correlation, in deviations of chance, less the terms' unlikeliness."""

    def __init__(
        self, surfaces: Floats, motions: Doubles, start: Doubles, spreads: Doubles
    ) -> None:
        self._motions, self._start, self._spreads = motions, start, spreads
        chance = math.sqrt(float(np.square(surfaces).mean(axis=(2, 3)).sum())) + 1e-9
        self._side = 2 * _REACH + 1
        column = surfaces.reshape(-1, self._side, self._side) * (_WEIGHT / chance)
        for axis in (1, 2):
            column = scipy.ndimage.spline_filter1d(column, axis=axis, mode="mirror")
        self._splines = np.pad(column, ((0, 0), (2, 2), (0, 0)), "reflect").reshape(-1, self._side)
        self._tops = (self._side + 4) * np.arange(len(column)) + 2

    def summit(self, spreads: Doubles) -> Doubles:
        is_free = spreads > 0
        units = np.sqrt(np.square(self._motions).sum(axis=1).mean(axis=0))[is_free]

        def terms_at(place: Doubles) -> Doubles:
            terms = np.zeros(len(spreads))
            terms[is_free] = place / units
            return terms

        def loss(place: Doubles) -> tuple[float, Doubles]:
            heights, odd = self._heights(terms_at(place), 5), place / units / spreads[is_free]
            slope = np.einsum("ci,cip->p", _slopes(heights), self._motions)[is_free]
            return odd @ odd / 2 - heights[0].sum(), (odd / spreads[is_free] - slope) / units

        found = scipy.optimize.minimize(
            loss, self._start[is_free] * units, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}
        )
        return terms_at(found.x)

    def pruned(self) -> Doubles:
        spreads = self._spreads
        terms = best = self.summit(spreads)
        for group in (PERSPECTIVE, STRAIN, BEND):
            if spreads[group].any():
                fewer = spreads.copy()
                fewer[group] = 0
                simpler = self.summit(fewer)
                if _length(self._motions @ (simpler - best)) < _NEGLIGIBLE:
                    terms, spreads = simpler, fewer
        return terms

    def error(self, terms: Doubles) -> float:
        """The sandwich estimate: the more the cells disagree, the less their sum can be trusted."""
        spreads = self._spreads
        heights, motions = self._heights(terms, 7), self._motions[..., spreads > 0]
        across, down, aslant = (2 * heights[0] - heights[1::2] - heights[2::2]) / _NUDGE**2
        mixed = (aslant - across - down) / 2
        stiffness = np.transpose([[across, mixed], [mixed, down]])
        restraint = np.diag(spreads[spreads > 0] ** -2)
        hessian = np.einsum("cip,cij,cjq->pq", motions, stiffness, motions) + restraint
        pulls = np.einsum("ci,cip->cp", _slopes(heights), motions)
        shares = pulls @ np.linalg.pinv(hessian)
        return math.sqrt(np.square(motions @ shares.T).sum(axis=(1, 2)).mean())

    def _heights(self, terms: Doubles, count: int) -> Doubles:
        """(count, cells): each cell's correlation under the terms, and at nudges from there."""
        shifts = self._motions @ (terms - self._start) + _AROUND[:count, None]
        x, y = np.moveaxis(shifts.clip(-_REACH, _REACH) + _REACH, 2, 0)
        return np.asarray(
            scipy.ndimage.map_coordinates(
                self._splines, [y + self._tops, x], mode="mirror", prefilter=False
            )
        )


def _length(shifts: Doubles) -> float:
    return math.sqrt(np.square(shifts).sum(axis=1).mean())


def _slopes(heights: Doubles) -> Doubles:
    return np.transpose(heights[1:5:2] - heights[2:5:2]) / (2 * _NUDGE)
