"""The recipe of the bundled dictionaries.

    python -m fusion.methods.models.make_dictionaries ROADSCENE_TRAIN FOLDER [NAME...]

ROADSCENE_TRAIN holds the 180 infrared and visible training pairs that DIDFuse took from RoadScene
(H. Xu, J. Ma, Z. Le, J. Jiang and X. Guo), as `IR/IR<n>.jpg` and `VIS/VIS<n>.jpg`.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fusion._support.arrays import Floats
from fusion.method import Window
from fusion.methods.models import SUFFIX
from fusion.methods.sparse.dictionary import LEARNED
from fusion.methods.sparse.learning.recipes import LearnerSettings, bundled_recipe, make_recipe
from fusion.methods.sparse.patches import sample_patches

_REDUCTION = 2  # At full size these JPEGs have next to no fine detail for atoms to learn.

# The default dictionary gets more patches and more rounds than the others.
_DEFAULT = "ksvd-512"
_DEFAULT_PATCHES_PER_IMAGE, _DEFAULT_LEAST_NORM, _DEFAULT_ROUNDS = 400, 0.04, 40


def _read_plane(path: Path) -> Floats:
    return np.asarray(Image.open(path).convert("F").reduce(_REDUCTION), np.float32) / np.float32(
        255
    )


def _read_pair(infrared: Path) -> Window:
    visible = infrared.parents[1] / "VIS" / infrared.name.replace("IR", "VIS")
    planes = np.stack([_read_plane(infrared), _read_plane(visible)])
    return Window(planes, np.ones(planes.shape[1:], bool), (0, 0), (1, 1))


def _recipe_and_examples(name: str, pairs: list[Window]) -> tuple[LearnerSettings, Floats]:
    recipe = bundled_recipe(name)
    random = np.random.default_rng(recipe.seed)
    if name != _DEFAULT:
        return recipe, recipe.sample(pairs, recipe.patches, random)
    planes = [pair.planes[source] for source in range(2) for pair in pairs]
    cuts = [sample_patches(plane, _DEFAULT_PATCHES_PER_IMAGE, random).details for plane in planes]
    patches = np.concatenate(cuts)
    patches = patches[np.linalg.norm(patches, axis=1) >= _DEFAULT_LEAST_NORM]
    return make_recipe("ksvd", {"patches": len(patches), "rounds": _DEFAULT_ROUNDS}), patches


def main(folder: str, output: str, *names: str) -> None:
    pairs = [_read_pair(path) for path in sorted(Path(folder).glob("IR/IR*.jpg"))]
    for name in names or sorted(set(LEARNED) - {"ksvd"}):
        recipe, examples = _recipe_and_examples(name, pairs)
        dictionaries, objectives = zip(*recipe.learn(examples), strict=True)
        print(f"{name}: {len(examples):,} patches, {objectives[0]:.5f} to {objectives[-1]:.5f}")
        Path(output, name + SUFFIX).write_bytes(dictionaries[-1].to_bytes(recipe.as_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
