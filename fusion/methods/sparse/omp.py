"""Batch orthogonal matching pursuit, compiled.

After Rubinstein, Zibulevsky and Elad (2008): no residual is ever formed. With G = D'D and the
Cholesky factor L of the chosen atoms' Gram matrix, the columns of Q = D_chosen L^-T are
orthonormal. Each new atom adds a row to L and a row to Q'D, and one sweep over the atoms makes
that row, takes it out of their correlations with the residual, and finds the next atom.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.correlation import correlate
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.simd import (
    REGISTER,
    aligned_zeros,
    first_equal,
    fold_to_register,
    largest,
    load,
    splat,
    store,
    where_greater,
)

Pursuit = Literal["classic", "order-recursive"]

_BLOCK = 4 * REGISTER  # Atoms in one turn of a sweep.
_BATCH = 24  # Signals correlated together: a multiple of six, whose results stay in cache.

# An atom with less than this of its squared norm outside the chosen span counts as inside it.
DEPENDENT = np.float32(1e-4)
# A residual with less than this share of its signal's energy is lost in rounding errors.
ROUNDING = np.float32(1e-6)


class _Scratch(NamedTuple):
    signal_rows: NDArray[np.intp]  # Which signals the batch holds,
    energies: Floats  # their squared norms,
    correlations: Floats  # and D' times their residuals.
    basis: Floats  # Q'D
    outside: Floats  # The squared norm of each atom's part outside the chosen span.
    cholesky: Floats  # L, with reciprocals on its diagonal.
    gains: Floats  # Q'y


def omp(
    signals: NDArray[np.floating],
    dictionary: Dictionary,
    *,
    max_atoms: int,
    tolerance: float = 0.0,
    pursuit: Pursuit = "order-recursive",
) -> Codes:
    """Greedily solve ``min |x|_0  s.t.  |y - D x|_2 <= tolerance`` for each row y of `signals`.

    A code also ends at `max_atoms`, or when no atom adds anything. `classic` takes the atom most
    correlated with the residual, as scikit-learn does; `order-recursive` takes the one that lowers
    the residual most, as SPAMS does. In float32, a tolerance under about 0.001 |y| acts as that.
    A signal's code never depends on the signals that are coded with it.
    """
    signals = np.require(signals, np.float32, ["C", "W"])
    length = dictionary.atoms.shape[1]
    if signals.shape[1:] != (length,):
        raise ValueError(f"signals must have the shape (count, {length}), not {signals.shape}")
    if max_atoms < 1 or pursuit not in ("classic", "order-recursive"):
        raise ValueError(f"cannot code with max_atoms={max_atoms} and pursuit={pursuit!r}")

    codes = Codes.zeros(len(signals), max_atoms)
    vectors = aligned_zeros(_BATCH + max_atoms + 1, dictionary.columns.shape[1])
    scratch = _Scratch(
        signal_rows=np.zeros(_BATCH, np.intp),
        energies=np.zeros(_BATCH, np.float32),
        correlations=vectors[:_BATCH],
        basis=vectors[_BATCH:-1],
        outside=vectors[-1],
        cholesky=np.zeros((max_atoms, max_atoms), np.float32),
        gains=np.zeros(max_atoms, np.float32),
    )
    enough = np.float32(tolerance**2)
    recursive = pursuit == "order-recursive"
    _code_all(signals, dictionary.columns, dictionary.gram, enough, recursive, scratch, codes)
    return codes


@kernel(allocates=False)
def _code_all(
    signals: Floats,
    columns: Floats,
    gram: Floats,
    enough: np.float32,
    recursive: bool,
    scratch: _Scratch,
    codes: Codes,
) -> None:
    count = 0
    for row in range(len(signals)):
        energy = _squared_norm(signals, row)
        if energy > enough:  # A flat signal is done before it costs anything.
            scratch.signal_rows[count] = row
            scratch.energies[count] = energy
            count += 1
        if count == _BATCH or row == len(signals) - 1:
            correlate(signals, scratch.signal_rows, count, columns, len(gram), scratch.correlations)
            _code_batch(gram, enough, recursive, count, scratch, codes)
            count = 0


@kernel(allocates=False, reorder_sums=True)
def _squared_norm(signals: Floats, row: int) -> np.float32:
    energy = np.float32(0)
    for sample in range(signals.shape[1]):
        energy += signals[row, sample] * signals[row, sample]
    return energy


@kernel(allocates=False)
def _code_batch(
    gram: Floats, enough: np.float32, recursive: bool, count: int, scratch: _Scratch, codes: Codes
) -> None:
    cholesky, gains, max_atoms = scratch.cholesky, scratch.gains, codes.atoms.shape[1]
    for slot in range(count):
        row, energy = scratch.signal_rows[slot], scratch.energies[slot]
        rounding = ROUNDING * energy
        atom = _first_atom(len(gram), slot, scratch)
        chosen = 0
        while True:
            pivot = np.float32(1)
            for earlier in range(chosen):
                overlap = scratch.basis[earlier, atom]
                cholesky[chosen, earlier] = overlap
                pivot -= overlap * overlap
            cholesky[chosen, chosen] = np.float32(1) / np.sqrt(pivot)
            gain = scratch.correlations[slot, atom] * cholesky[chosen, chosen]
            if not (pivot > DEPENDENT and ROUNDING * rounding < gain * gain < 2 * energy):
                break
            codes.atoms[row, chosen] = atom
            gains[chosen] = gain
            energy -= gain * gain
            chosen += 1
            if chosen == max_atoms or energy <= max(enough, rounding):
                break
            atom = _sweep(gram, atom, chosen - 1, slot, recursive, scratch)

        for place in range(chosen - 1, -1, -1):  # Solve L'x = Q'y.
            coefficient = gains[place] * cholesky[place, place]
            codes.coefficients[row, place] = coefficient
            for earlier in range(place):
                gains[earlier] -= cholesky[place, earlier] * coefficient


@kernel(inline=True)
def _first_atom(atom_count: int, slot: int, scratch: _Scratch) -> Any:
    best = best_start = splat(0, REGISTER)
    for start in range(0, atom_count, _BLOCK):
        correlation = load(scratch.correlations, (slot, start), _BLOCK)
        best, best_start = _keep_best(correlation * correlation, start, best, best_start)
    return _best_atom(best, best_start, slot, False, scratch)


@kernel(inline=True)
def _sweep(
    gram: Floats, atom: int, place: int, slot: int, recursive: bool, scratch: _Scratch
) -> Any:
    """Take the atom chosen at `place` out of the residual, and return the best next one."""
    scale = splat(scratch.cholesky[place, place], _BLOCK)
    gain = splat(scratch.gains[place], _BLOCK)
    best = best_start = splat(0, REGISTER)
    for start in range(0, len(gram), _BLOCK):
        direction = load(gram, (atom, start), _BLOCK)
        for earlier in range(place):
            overlap = splat(scratch.cholesky[place, earlier], _BLOCK)
            direction = direction - overlap * load(scratch.basis, (earlier, start), _BLOCK)
        direction = direction * scale
        store(scratch.basis, (place, start), direction)

        correlation = load(scratch.correlations, (slot, start), _BLOCK) - gain * direction
        store(scratch.correlations, (slot, start), correlation)
        score = correlation * correlation
        if recursive:
            # Starting a little above 1 keeps chosen atoms from scoring 0/0.
            whole = splat(1 + DEPENDENT, _BLOCK)
            outside = load(scratch.outside, (start,), _BLOCK) if place else whole
            outside = outside - direction * direction
            store(scratch.outside, (start,), outside)
            score = score / outside
        best, best_start = _keep_best(score, start, best, best_start)
    return _best_atom(best, best_start, slot, recursive, scratch)


@kernel(allocates=False)
def _keep_best(score: Any, start: int, best: Any, best_start: Any) -> tuple[Any, Any]:
    """Track, lane by lane, the best score so far and the block that it is in."""
    folded = fold_to_register(score)
    return (
        where_greater(folded, best, folded, best),
        where_greater(folded, best, splat(start, REGISTER), best_start),
    )


@kernel(inline=True)
def _best_atom(best: Any, best_start: Any, slot: int, recursive: bool, scratch: _Scratch) -> Any:
    """Score the winning block again, to see which of its atoms won."""
    top = largest(best)
    winning_starts = where_greater(splat(top, REGISTER), best, splat(0, REGISTER), best_start)
    start = np.intp(largest(winning_starts))
    correlation = load(scratch.correlations, (slot, start), _BLOCK)
    score = correlation * correlation
    if recursive:
        score = score / load(scratch.outside, (start,), _BLOCK)
    return np.uintp(start + first_equal(score, splat(top, _BLOCK)))
