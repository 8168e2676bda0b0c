"""OMP and `sr` on one core, beside SPAMS and scikit-learn."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import orthogonal_mp_gram

import fusion
from benchmarks.common import Targets, best_seconds
from benchmarks.scoring import lytro_pairs, mean_scores, megapixels, tno_pairs
from benchmarks.spams_peer import time_spams
from fusion._support.arrays import Floats
from fusion.methods.sparse.dictionary import load_dictionary
from fusion.methods.sparse.omp import Pursuit, omp
from fusion.methods.sparse.patches import sample_patches
from fusion.scene.scene import Scene

MAX_ATOMS = 8
DICTIONARY = load_dictionary("ksvd")


def time_ours(patches: Floats, pursuit: Pursuit) -> tuple[float, float]:
    def code() -> Floats:
        return omp(patches, DICTIONARY, max_atoms=MAX_ATOMS, pursuit=pursuit).coefficients

    rebuilt = omp(patches, DICTIONARY, max_atoms=MAX_ATOMS, pursuit=pursuit).rebuild(DICTIONARY)
    return best_seconds(code, 12), np.linalg.norm(patches - rebuilt, axis=1).mean(dtype=float)


def against_spams(patches: Floats, targets: Targets) -> None:
    theirs = time_spams(patches, DICTIONARY.atoms, MAX_ATOMS)
    seconds, residual = time_ours(patches, "order-recursive")
    rate = len(patches) / theirs.seconds
    print(f"order-recursive OMP: {len(patches) / seconds:,.0f} patches/s; SPAMS: {rate:,.0f}")
    targets.at_least("  times the speed of SPAMS", theirs.seconds / seconds, 3.5)
    targets.at_most("  residual off by, %", 100 * abs(residual / theirs.mean_residual - 1), 0.1)


def against_scikit_learn(patches: Floats, targets: Targets) -> None:
    atoms = DICTIONARY.atoms
    gram = atoms @ atoms.T

    def code() -> Floats:
        with warnings.catch_warnings(action="ignore"):  # It remarks on every flat patch.
            return orthogonal_mp_gram(gram, atoms @ patches.T, n_nonzero_coefs=MAX_ATOMS)

    their_residual = np.linalg.norm(patches - code().T @ atoms, axis=1).mean(dtype=float)
    their_seconds = best_seconds(code)
    seconds, residual = time_ours(patches, "classic")
    rates = len(patches) / seconds, len(patches) / their_seconds
    print("classic OMP: {:,.0f} patches/s; scikit-learn: {:,.0f}".format(*rates))
    targets.at_least("  times the speed of scikit-learn", their_seconds / seconds, 150)
    targets.at_most("  residual off by, %", 100 * abs(residual / their_residual - 1), 0.1)


def whole_fusion(scene: Scene, targets: Targets) -> None:
    planes = scene.overview().planes
    patches = sliding_window_view(planes, (8, 8), axis=(1, 2)).reshape(-1, 64)
    theirs = time_spams(patches - patches.mean(axis=1, keepdims=True), DICTIONARY.atoms, MAX_ATOMS)
    settings: dict[str, Any] = {
        "step": 1,
        "max_atoms": MAX_ATOMS,
        "tolerance": 0,
        "shortcut": False,
    }
    seconds = best_seconds(partial(fusion.fuse, scene.images, method="sr", **settings))
    print(f"a whole sr at step 1 with 8 atoms, {len(patches):,} patches: {seconds:.2f} s")
    targets.at_least("  times the speed of SPAMS only coding them", theirs.seconds / seconds, 3)


def default_speed(name: str, scenes: list[Scene], targets: Targets) -> None:
    def fuse_all(shortcut: bool) -> None:
        for scene in scenes:
            fusion.fuse(scene.images, scene.task.name, "sr", shortcut=shortcut)

    seconds, in_full = (best_seconds(partial(fuse_all, each), 2) for each in (True, False))
    [q_g], [full_q_g] = (
        mean_scores(scenes, ["q_g"], "sr", shortcut=each) for each in (True, False)
    )
    print(
        f"sr with its defaults on {name}: {megapixels(scenes) / seconds:.1f} Mpx/s, q_g {q_g:.4f}"
    )
    targets.at_least("  times its speed with shortcut=false", in_full / seconds, 2)
    targets.at_most("  q_g off by", abs(q_g - full_q_g), 0.001)


def main() -> None:
    targets, random = Targets(), np.random.default_rng(0)
    tno, lytro = tno_pairs(), lytro_pairs()
    planes = [plane for scene in tno + lytro for plane in scene.overview().planes]
    patches = np.concatenate([sample_patches(plane, 400, random).details for plane in planes])
    patches = patches[np.linalg.norm(patches, axis=1) > 1e-3]  # Flat ones would cost us nothing.

    against_spams(patches, targets)
    against_scikit_learn(patches[::8].copy(), targets)
    whole_fusion(min(tno, key=lambda scene: math.prod(scene.shape)), targets)
    default_speed("TNO", tno, targets)
    default_speed("Lytro, in colour", lytro, targets)
    targets.exit()


if __name__ == "__main__":
    main()
