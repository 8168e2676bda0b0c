"""The convex models, all solved exactly by one homotopy (Osborne, Presnell and Turlach, 2000).

As t falls, the solution of ``min |y - D x|^2 / 2 + t |x|_1`` moves along straight segments, with
one atom joining or leaving between them. On a segment with the support A and the signs s::

    x = u - t v,   G_AA u = D_A' y,   G_AA v = s,   |y - D x|^2 = |y - D_A u|^2 + t^2 s'v

Each model's solution lies on this path, so they differ only in the t at which they stop. A code of
ten atoms takes about ten segments, where first-order methods take hundreds of rounds.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.correlation import Batch, correlated_batches
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.rows import BLOCK, argmax
from fusion.methods.sparse.simd import aligned_zeros, load, splat, store, where_greater

Doubles = NDArray[np.float64]

_DEPENDENT = 1e-5  # The least energy of a joining atom outside the span of the others.
_LEAST_PENALTY = 1e-4  # As a share of |y|: below it, rounding decides which atom joins.
_SEGMENTS_PER_ATOM = 16


class _Stop(NamedTuple):
    """The path ends where the first of these is met."""

    penalty: float = 0.0  # t falls to this,
    tolerance: float = 0.0  # the members' root-mean-square residual to this,
    error_weight: float = np.inf  # or t to the norm of all their residuals over this.
    non_negative: bool = False


class _Paths(NamedTuple):
    """Where each member of a bundle stands on its path."""

    counts: NDArray[np.intp]
    support: NDArray[np.intp]
    signs: Doubles
    cholesky: Doubles  # Of G_AA, with reciprocals on the diagonal.
    fit: Doubles  # u
    slope: Doubles  # v
    free: Floats  # 1 for the atoms that may join.
    unfitted: Doubles  # |y - D_A u|^2
    curvature: Doubles  # s'v
    ends: Doubles  # The t at which the segment ends,
    events: NDArray[np.intp]  # the atom that joins or leaves there,
    event_signs: Doubles  # and its sign, or 0 if it leaves.
    joins: Floats  # Scratch, for each atom: the t at which it would join.


def basis_pursuit(
    bundles: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, tolerance: float
) -> Codes:
    """Solve ``min sum_k |x_k|_1  s.t.  mean_k |y_k - D x_k|^2 <= tolerance^2`` for each bundle.

    `bundles` are (members, count, length). Here and below, a path that would pass `max_atoms` ends
    early, and gives the exact solution for a larger penalty.
    """
    return _solve(bundles, dictionary, max_atoms, _Stop(tolerance=float(tolerance)))


def non_negative_lasso(
    bundles: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, penalty: float
) -> Codes:
    """Solve ``min |y - D x|^2 / 2 + penalty sum(x)  s.t.  x >= 0`` for each signal."""
    return _solve(bundles, dictionary, max_atoms, _Stop(float(penalty), non_negative=True))


def robust_lasso(
    bundles: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, error_weight: float
) -> Codes:
    """Solve ``min sum_k |x_k|_1 + error_weight |[e_1; ...; e_K]|_2  s.t.  y_k = D x_k + e_k``.

    That is one column of the robust model's l2,1 problem, whose columns are independent. At its
    optimum each x_k solves the lasso with ``t = |e|_2 / error_weight``.
    """
    return _solve(bundles, dictionary, max_atoms, _Stop(error_weight=float(error_weight)))


def _solve(
    bundles: NDArray[np.floating], dictionary: Dictionary, max_atoms: int, stop: _Stop
) -> Codes:
    members, width = len(bundles), len(dictionary.gram)
    paths = _Paths(
        counts=np.zeros(members, np.intp),
        support=np.zeros((members, max_atoms), np.intp),
        signs=np.zeros((members, max_atoms)),
        cholesky=np.zeros((members, max_atoms, max_atoms)),
        fit=np.zeros((members, max_atoms)),
        slope=np.zeros((members, max_atoms)),
        free=aligned_zeros(members, width),
        unfitted=np.zeros(members),
        curvature=np.zeros(members),
        ends=np.zeros(members),
        events=np.zeros(members, np.intp),
        event_signs=np.zeros(members),
        joins=aligned_zeros(width),
    )
    codes = Codes.zeros(*bundles.shape[:2], max_atoms)
    for batch in correlated_batches(bundles, dictionary):
        _code_batch(batch, dictionary.gram, stop, paths, codes)
    return codes


@kernel(allocates=False)
def _code_batch(batch: Batch, gram: Floats, stop: _Stop, paths: _Paths, codes: Codes) -> None:
    members, max_atoms = paths.support.shape
    for slot in range(len(batch.energies)):
        correlations, energies = batch.correlations[slot], batch.energies[slot]
        least = stop.penalty
        for member in range(members):
            least = max(least, _LEAST_PENALTY * np.sqrt(energies[member]))
            paths.counts[member] = 0
            for atom in range(len(gram)):
                paths.free[member, atom] = 1
            _start_segment(member, correlations, energies, gram, stop, paths)

        # The members share t, so the one whose segment ends first moves first.
        segments_left = _SEGMENTS_PER_ATOM * max_atoms * members
        while True:
            member = int(np.argmax(paths.ends))
            t = max(paths.ends[member], least, _stopping_point(stop, paths))
            is_full = paths.counts[member] == max_atoms and paths.event_signs[member] != 0
            if not paths.ends[member] >= t or t == 0 or is_full or segments_left == 0:
                break
            _change_support(member, gram, paths)
            _start_segment(member, correlations, energies, gram, stop, paths)
            segments_left -= 1

        for member in range(members):
            for place in range(paths.counts[member]):
                sign = paths.signs[member, place]
                size = sign * (paths.fit[member, place] - t * paths.slope[member, place])
                codes.atoms[member, batch.first + slot, place] = paths.support[member, place]
                codes.coefficients[member, batch.first + slot, place] = sign * max(size, 0.0)


@kernel(allocates=False)
def _stopping_point(stop: _Stop, paths: _Paths) -> float:
    """The t at which the residual would meet the model's condition, on the present segments."""
    unfitted, curvature, t = 0.0, 0.0, 0.0
    for member in range(len(paths.counts)):
        unfitted += paths.unfitted[member]
        curvature += paths.curvature[member]
    allowed = len(paths.counts) * stop.tolerance**2
    if unfitted < allowed:
        t = np.sqrt((allowed - unfitted) / curvature)
    if stop.error_weight**2 > curvature:
        t = max(t, np.sqrt(unfitted / (stop.error_weight**2 - curvature)))
    return t


@kernel(allocates=False)
def _change_support(member: int, gram: Floats, paths: _Paths) -> None:
    atom, count = paths.events[member], paths.counts[member]
    support, signs = paths.support[member], paths.signs[member]
    if paths.event_signs[member] != 0:
        support[count], signs[count] = atom, paths.event_signs[member]
        paths.free[member, atom] = 0
        paths.counts[member] += _factor_row(count, support, gram, paths.cholesky[member])
        return
    paths.free[member, atom] = 1
    paths.counts[member] -= 1
    is_past = False
    for place in range(count - 1):
        is_past |= support[place] == atom
        if is_past:
            support[place], signs[place] = support[place + 1], signs[place + 1]
            _factor_row(place, support, gram, paths.cholesky[member])


@kernel(allocates=False)
def _factor_row(row: int, support: NDArray[np.intp], gram: Floats, cholesky: Doubles) -> bool:
    """Work out one row of the Cholesky factor, and tell whether its atom adds to the span."""
    pivot = np.float64(gram[support[row], support[row]])
    for column in range(row):
        entry = np.float64(gram[support[row], support[column]])
        for earlier in range(column):
            entry -= cholesky[row, earlier] * cholesky[column, earlier]
        cholesky[row, column] = entry * cholesky[column, column]
        pivot -= cholesky[row, column] ** 2
    cholesky[row, row] = 1 / np.sqrt(pivot)
    return bool(pivot > _DEPENDENT)


@kernel(allocates=False)
def _start_segment(
    member: int, correlations: Floats, energies: Floats, gram: Floats, stop: _Stop, paths: _Paths
) -> None:
    """Find u and v for the present support, and the event that ends their segment."""
    count, support, signs = paths.counts[member], paths.support[member], paths.signs[member]
    cholesky, fit, slope = paths.cholesky[member], paths.fit[member], paths.slope[member]
    unfitted, curvature = np.float64(energies[member]), 0.0
    for place in range(count):
        u, v = np.float64(correlations[member, support[place]]), signs[place]
        for earlier in range(place):
            u -= cholesky[place, earlier] * fit[earlier]
            v -= cholesky[place, earlier] * slope[earlier]
        fit[place], slope[place] = u * cholesky[place, place], v * cholesky[place, place]
        unfitted -= fit[place] ** 2
        curvature += slope[place] ** 2
    for place in range(count - 1, -1, -1):
        u, v = fit[place] * cholesky[place, place], slope[place] * cholesky[place, place]
        fit[place], slope[place] = u, v
        for earlier in range(place):
            fit[earlier] -= cholesky[place, earlier] * u
            slope[earlier] -= cholesky[place, earlier] * v
    paths.unfitted[member], paths.curvature[member] = max(unfitted, 0.0), curvature

    event = _next_to_join(member, correlations, gram, stop, paths)
    end, left = np.float64(paths.joins[event]), np.float64(correlations[member, event])
    for place in range(count):
        left -= gram[support[place], event] * fit[place]
    sign = 1.0 if left > 0 or stop.non_negative else -1.0
    for place in range(count):
        is_shrinking = signs[place] * slope[place] < 0
        if is_shrinking and fit[place] / slope[place] > end:
            end, event, sign = fit[place] / slope[place], support[place], 0.0
    paths.ends[member], paths.events[member], paths.event_signs[member] = end, event, sign


@kernel(allocates=False)
def _next_to_join(
    member: int, correlations: Floats, gram: Floats, stop: _Stop, paths: _Paths
) -> Any:
    """An atom's correlation with the residual is ``p + t a``. It joins where that reaches +-t."""
    zero, one, parallel = splat(0, BLOCK), splat(1, BLOCK), splat(1e-6, BLOCK)
    if_negative = splat(0 if stop.non_negative else -1, BLOCK)
    for start in range(0, len(gram), BLOCK):
        p, a = load(correlations, (member, start), BLOCK), zero
        for place in range(paths.counts[member]):
            overlap = load(gram, (paths.support[member, place], start), BLOCK)
            p = p - overlap * splat(paths.fit[member, place], BLOCK)
            a = a + overlap * splat(paths.slope[member, place], BLOCK)
        sign = where_greater(p, zero, one, if_negative) * load(paths.free, (member, start), BLOCK)
        closing = one - sign * a
        store(paths.joins, (start,), where_greater(closing, parallel, sign * p / closing, zero))
    return argmax(paths.joins)
