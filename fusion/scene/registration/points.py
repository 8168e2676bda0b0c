"""A transform from places that the user has matched in two pictures."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from fusion.engine.tiles import Shape
from fusion.errors import InputError, SettingsError
from fusion.scene.registration.geometry import Doubles
from fusion.scene.registration.model import Model
from fusion.sources.resampling import Affine
from fusion.sources.warps import Transform

_FORM = "register takes { points = [[x, y, X, Y], ...] }, with two points or more"
_LEAST_BREADTH = 0.15  # Of their length. Points that are nearer to one line tell no shear.
_FEWEST_FOR_A_LENS = 8
_WORTH_OF_A_LENS = 0.6  # The most of the affine fit's misses that it may leave.
_EXACT = 0.1  # In pixels.


class Points(NamedTuple):
    rows: tuple[tuple[float, ...], ...]
    """x and y on the grid, then in the other source, with pixel centres at whole numbers."""

    @classmethod
    def checked(cls, table: Mapping[str, Any]) -> Self:
        try:
            rows = np.array(table["points"], float)
        except (KeyError, TypeError, ValueError):
            raise SettingsError(_FORM) from None
        if len(table) > 1 or rows.shape[1:] != (4,) or len(rows) < 2 or not np.isfinite(rows).all():
            raise SettingsError(_FORM)
        ours, theirs = _spans(rows[:, :2]), _spans(rows[:, 2:])
        if min(ours[0], theirs[0]) < 1 or (_is_broad(ours) and theirs[1] < 1):
            raise SettingsError("the points of register lie too close together in one picture")
        return cls(tuple(map(tuple, rows.tolist())))

    def transform(self, grid: Shape, source: Shape, widening: float = 1) -> Transform:
        """By least squares, with no more freedom than the points can tell."""
        places = np.array(self.rows) + 0.5
        is_outside = ((places < 0) | (places > [*grid[::-1], *source[::-1]])).any(axis=1)
        if is_outside.any():
            raise InputError(
                f"point {is_outside.argmax() + 1} of register lies outside the pictures, "
                f"which are {grid[1]}x{grid[0]} and {source[1]}x{source[0]}"
            )
        ours, theirs = places[:, :2], places[:, 2:]
        if not _is_broad(_spans(ours)):
            zoom, shift = np.polyfit(ours @ [widening, 1j], theirs @ [1, 1j], 1).tolist()
            turn = Affine(zoom.real, -zoom.imag, shift.real, zoom.imag, zoom.real, shift.imag)
            return turn @ Affine(a=widening)
        numbers = np.linalg.lstsq(np.c_[ours, np.ones(len(ours))], theirs, rcond=None)[0]
        plain = Affine(*numbers.T.ravel().tolist())
        return plain if len(ours) < _FEWEST_FOR_A_LENS else _bent(plain, ours, theirs, source)


def _bent(plain: Affine, ours: Doubles, theirs: Doubles, source: Shape) -> Transform:
    from scipy.optimize import least_squares

    start = Model.starting(plain, source)

    def misses(terms: Doubles) -> Doubles:
        return np.ravel(start._replace(terms=terms).transform(*ours.T) - theirs.T)

    terms = least_squares(misses, start.terms).x
    before, after = misses(start.terms).std(), misses(terms).std()
    is_worth_it = before > _EXACT and after < _WORTH_OF_A_LENS * before
    return start._replace(terms=terms).transform if is_worth_it else plain


def _spans(places: Doubles) -> Doubles:
    """How far they spread along their longest way, and across it."""
    return np.asarray(np.linalg.svd(places - places.mean(axis=0), compute_uv=False))


def _is_broad(spans: Doubles) -> bool:
    return bool(spans[1] > _LEAST_BREADTH * spans[0])
