"""Each method's speed on one core, with its defaults, and K-SVD's beside scikit-learn."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning

import fusion
from benchmarks.common import Targets, best_seconds, read_scenes
from benchmarks.scoring import show_row, ten_tno_pairs
from fusion._support.arrays import Floats
from fusion.catalogue import suits
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.common import root_mean_square
from fusion.methods.sparse.learning.recipes import make_recipe
from fusion.methods.sparse.omp import omp
from fusion.sources.source import Image
from fusion.tasks import TASKS

CLASSIC = ("average", "maximum", "ifevip", "hmsd", "hmsd-gf", "exposure")
GREEDY = ("sr", "lp-sr", "asr", "gsr", "jsr", "gjsr", "pooled-sr", "focus-sr", "coupled-sr")
CONVEX = ("nnsr", "rsr", "mrsr")
_L1 = {"pursuit": "l1", "max_atoms": 24}
_IN_FULL = "sr, shortcut=false"
_MOST_TIMES_SR = dict.fromkeys(GREEDY, 6) | dict.fromkeys([*CONVEX, "sr, l1"], 60)


def seconds_per_megapixel(pairs: list[list[Image]], method: str, **settings: Any) -> float:
    """Of the sources. Those of `coupled-sr` give a result four times their size."""
    task = next(name for name, task in TASKS.items() if suits(method, task))
    runs = (partial(fusion.fuse, pair, task, method, **settings) for pair in pairs)
    pixels = sum(math.prod(pair[0].shape[:2]) for pair in pairs)
    return 1e6 * sum(best_seconds(run, 2) for run in runs) / pixels


def methods(targets: Targets) -> None:
    pairs = [scene.images for scene in ten_tno_pairs()[-3:]]
    costs = {name: seconds_per_megapixel(pairs, name) for name in (*CLASSIC, *GREEDY, *CONVEX)}
    costs["sr, l1"] = seconds_per_megapixel(pairs, "sr", **_L1)
    costs[_IN_FULL] = seconds_per_megapixel(pairs, "sr", shortcut=False)
    show_row("", ["Mpx/s"])
    for name, cost in costs.items():
        show_row(name, [1 / cost])
    for name, most in _MOST_TIMES_SR.items():
        targets.at_most(
            f"{name}, times the cost of {_IN_FULL}", costs[name] / costs[_IN_FULL], most
        )


def ksvd_against_scikit_learn(targets: Targets) -> None:
    """Both learn 512 atoms from 50,000 patches, and are judged by OMP on 10,000 others."""
    recipe, random = make_recipe("ksvd", {}), np.random.default_rng(0)
    windows = [window for scene in read_scenes("roadscene-train") for window in scene.windows()]
    patches = random.permutation(recipe.sample(windows, 61_000, random))
    training, held_out = patches[: recipe.patches], patches[recipe.patches :][:10_000]

    def error(dictionary: Dictionary) -> float:
        codes = omp(held_out, dictionary, max_atoms=8)
        return root_mean_square(held_out - codes.rebuild(dictionary))

    their_seconds, their_atoms = _scikit_learn(training, recipe.atom_count)
    their_error = error(Dictionary.normalised(their_atoms))
    print(f"scikit-learn: residual {their_error:.5f} after {their_seconds:.1f} s")
    seconds, started, reached = 0.0, time.process_time(), math.inf
    for number, (dictionary, _) in enumerate(recipe.learn(training), 1):
        seconds += time.process_time() - started
        print(f"K-SVD, round {number}: residual {(ours := error(dictionary)):.5f}, {seconds:.1f} s")
        if ours <= their_error:
            reached = seconds
            break
        started = time.process_time()
    targets.at_most("share of its time to reach its error", reached / their_seconds, 1 / 3)


def _scikit_learn(patches: Floats, atom_count: int) -> tuple[float, Floats]:
    """With its defaults, but for a penalty that suits pixels in [0, 1]."""
    learner = MiniBatchDictionaryLearning(atom_count, alpha=0.05, random_state=0)
    return best_seconds(lambda: learner.fit(patches), 1), learner.components_


def main() -> None:
    targets = Targets()
    methods(targets)
    ksvd_against_scikit_learn(targets)
    targets.exit()


if __name__ == "__main__":
    main()
