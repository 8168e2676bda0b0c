"""Fusion rules: from the sources' codes and activities to one patch."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary

PatchRule = Literal["max", "max-entry", "weighted", "sum"]
Rebuild = Literal["pixels", "codes"]
Mean = Literal["winner", "largest", "average"]


def merge_details(
    details: Floats, coding: Coding, activity: Floats, rule: PatchRule, rebuild: Rebuild
) -> Floats:
    """Fuse zero-mean patches of (sources, count, 64).

    `max` keeps the most active source's code, `max-entry` the largest coefficient of each atom,
    `weighted` the codes' mean by activity, and `sum` their sum. A common part is added once.
    To rebuild from `pixels` is to add what the codes left out, so `max` then copies the winner.
    """
    dictionary, codes = coding.dictionary, coding.codes.at(0)
    blend = _weighted_mean if rule == "weighted" else _of_winner
    if rule in ("max", "weighted") and copies_pixels(dictionary, rebuild):
        return blend(details, activity)

    if rule == "max-entry":
        codes = codes.scaled(_largest_entries(codes, len(dictionary.atoms)))
    rebuilt = codes.combine(dictionary.fused_atoms)
    fused = rebuilt.sum(axis=0) if rule in ("max-entry", "sum") else blend(rebuilt, activity)
    if coding.common is not None:
        fused += coding.common.combine(dictionary.fused_atoms)
    if rebuild == "pixels":
        fused += blend(coding.residuals()[0], activity)
    if dictionary.kind == "non-negative":  # Such atoms bring a brightness of their own.
        fused -= fused.mean(axis=1, keepdims=True)
    return fused


def copies_pixels(dictionary: Dictionary, rebuild: Rebuild) -> bool:
    """Whether a patch that is rebuilt from its code is the patch itself."""
    return rebuild == "pixels" and dictionary.kind != "coupled"


def merge_means(means: Floats, activity: Floats, mean: Mean) -> Floats:
    match mean:
        case "winner":
            return _of_winner(means, activity)
        case "largest":
            return means.max(axis=0)
        case "average":
            return means.mean(axis=0)


def _of_winner(values: Floats, activity: Floats) -> Floats:
    """Ties go to the first source."""
    count = activity.shape[1]
    winners = activity.argmax(axis=0) * count + np.arange(count)
    return values.reshape(-1, *values.shape[2:]).take(winners, axis=0)


def _weighted_mean(values: Floats, activity: Floats) -> Floats:
    weights = activity + np.float32(1e-12)  # Sources without any activity weigh the same.
    return np.einsum("sn,snd->nd", weights / weights.sum(axis=0), values)


def _largest_entries(codes: Codes, atom_count: int) -> NDArray[np.bool_]:
    """Which coefficients of (sources, count, places) no other source beats on their atom."""
    kept = np.zeros(codes.atoms.shape, bool)
    sizes, record = np.abs(codes.coefficients), np.zeros(atom_count, np.float32)
    _mark_largest(np.ascontiguousarray(codes.atoms), np.ascontiguousarray(sizes), record, kept)
    return kept


@kernel(allocates=False)
def _mark_largest(
    atoms: NDArray[np.int32], sizes: Floats, record: Floats, kept: NDArray[np.bool_]
) -> None:
    sources, count, places = atoms.shape
    for patch in range(count):
        for source in range(sources):
            for place in range(places):
                atom = atoms[source, patch, place]
                record[atom] = max(record[atom], sizes[source, patch, place])
        for source in range(sources):
            for place in range(places):
                atom = atoms[source, patch, place]
                if sizes[source, patch, place] == record[atom]:
                    kept[source, patch, place] = True
                    record[atom] = 0  # Only the first of equals, and clean for the next patch.
