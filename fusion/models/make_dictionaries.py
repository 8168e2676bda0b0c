"""The recipe of every bundled dictionary but `ksvd-512`, which has its own.

    python -m fusion.models.make_dictionaries ROADSCENE_TRAIN fusion/models [NAME...]

ROADSCENE_TRAIN is as for `make_ksvd`, with the pairs in `IR/IR<n>.jpg` and `VIS/VIS<n>.jpg`.
"""

import sys
from pathlib import Path

import numpy as np

from fusion.method import Window
from fusion.models import SUFFIX
from fusion.models.make_ksvd import read_plane
from fusion.sparse.dictionary import LEARNED
from fusion.sparse.learning.recipes import bundled_recipe


def read_pairs(folder: Path) -> list[Window]:
    pairs = [
        np.stack([read_plane(path), read_plane(folder / "VIS" / path.name.replace("IR", "VIS"))])
        for path in sorted(folder.glob("IR/IR*.jpg"))
    ]
    return [Window(pair, np.ones(pair.shape[1:], bool), (0, 0), (1, 1)) for pair in pairs]


def main(folder: str, output: str, *names: str) -> None:
    windows = read_pairs(Path(folder))
    for name in names or sorted(set(LEARNED) - {"ksvd", "ksvd-512"}):
        recipe = bundled_recipe(name)
        random, share = np.random.default_rng(recipe.seed), -(-recipe.patches // len(windows))
        examples = np.concatenate([recipe.sample(window, share, random) for window in windows])
        dictionaries, objectives = zip(*recipe.learn(examples), strict=True)
        print(f"{name}: {len(examples):,} patches, {objectives[0]:.5f} to {objectives[-1]:.5f}")
        data = dictionaries[-1].to_bytes(recipe.model_dump_json(exclude_none=True))
        Path(output, name + SUFFIX).write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
