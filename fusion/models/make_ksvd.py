"""The recipe of `ksvd-512.safetensors`.

    python -m fusion.models.make_ksvd ROADSCENE_TRAIN fusion/models/ksvd-512.safetensors

ROADSCENE_TRAIN holds the 180 infrared and visible training pairs that DIDFuse took from RoadScene
(H. Xu, J. Ma, Z. Le, J. Jiang and X. Guo), as JPEG files in any layout.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fusion.sparse.ksvd import ksvd
from fusion.sparse.patches import Floats, sample_patches

PATCHES_PER_IMAGE = 400
REDUCTION = 2  # At full size these JPEGs have next to no fine detail for atoms to learn.
LEAST_NORM = 0.04  # Flatter patches hold little but compression noise.
LEARNING = {"atom_count": 512, "max_atoms": 8, "rounds": 40, "seed": 0}


def read_plane(path: Path) -> Floats:
    return np.asarray(Image.open(path).convert("F").reduce(REDUCTION), np.float32) / np.float32(255)


def main(folder: Path, output: Path) -> None:
    random = np.random.default_rng(LEARNING["seed"])
    paths = sorted(folder.rglob("*.jpg"))
    patches = np.concatenate(
        [sample_patches(read_plane(path), PATCHES_PER_IMAGE, random).details for path in paths]
    )
    patches = patches[np.linalg.norm(patches, axis=1) >= LEAST_NORM]

    recipe = json.dumps(
        {"learner": "ksvd", "images": len(paths), "patches": len(patches)} | LEARNING
    )
    for number, (dictionary, error) in enumerate(ksvd(patches, **LEARNING), 1):
        print(f"round {number}: residual {error:.5f}")
        output.write_bytes(dictionary.to_bytes(recipe))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
