"""Batches of crops from an archive of any size. A batch depends on nothing but its step."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.aaf.architecture import HALO
from fusion.aaf.recipes import Recipe
from fusion.errors import InputError

Pair = NDArray[np.float32]
"""(2, rows, cols) in [0, 1], infrared first."""
PairReader = Callable[[], Pair | None]
"""Reads a scene, or gives None if it is damaged."""

SCENES_IN_MEMORY = 256
_KEPT_SIDE = 768  # With half floats, the scenes in memory then take at most 600 MB.


class Batches:
    """Draws from a window of scenes that slides over the shuffled archive, one scene a step."""

    def __init__(self, readers: Sequence[PairReader], recipe: Recipe, worker: int = 0) -> None:
        self._readers, self._recipe, self._worker = readers, recipe, worker
        self._order = np.random.default_rng([recipe.seed, worker]).permutation(len(readers))
        self._side = recipe.crop + 2 * HALO
        self._in_memory: dict[int, NDArray[np.float16] | None] = {}

    def at(self, step: int) -> NDArray[np.float32]:
        """(batch * crops, 2, side, side), with each scene's crops together and their margins on."""
        random = np.random.default_rng([self._recipe.seed, self._worker, step])
        count = len(self._order)
        window = self._order[(step + np.arange(min(count, SCENES_IN_MEMORY))) % count]
        if count > SCENES_IN_MEMORY:
            self._in_memory.pop(self._order[(step - 1) % count], None)

        chosen = []
        for index in random.permutation(window):
            if (pair := self._scene(index)) is not None:
                chosen.append(pair)
            if len(chosen) == self._recipe.batch:
                break
        if not chosen:
            raise InputError(f"none of {len(window)} training scenes can be read")
        pairs = (chosen[n % len(chosen)] for n in range(self._recipe.batch))
        return np.concatenate([self._crops_of(pair, random) for pair in pairs])

    def _scene(self, index: int) -> NDArray[np.float16] | None:
        if index not in self._in_memory:
            pair = self._readers[index]()
            self._in_memory[index] = None if pair is None else self._worth_keeping(pair, index)
        return self._in_memory[index]

    def _worth_keeping(self, pair: Pair, index: int) -> NDArray[np.float16]:
        lacking = [(0, max(self._side - size, 0)) for size in pair.shape[1:]]
        pair = np.pad(pair, [(0, 0), *lacking], mode="symmetric")
        random = np.random.default_rng([self._recipe.seed, self._worker, 0, index])
        return self._cut(pair, _KEPT_SIDE, random).astype(np.float16)

    def _cut(
        self, pair: NDArray[np.floating], side: int, random: np.random.Generator
    ) -> NDArray[np.floating]:
        spare = np.maximum(np.subtract(pair.shape[1:], side), 0)
        top, left = spare // 2 if self._recipe.sampling == "centre" else random.integers(spare + 1)
        return pair[:, top : top + side, left : left + side]

    def _crops_of(self, pair: NDArray[np.float16], random: np.random.Generator) -> Pair:
        cuts = [self._cut(pair, self._side, random) for _ in range(self._recipe.crops)]
        crops = np.array(cuts, np.float32)
        return augment(crops, random) if self._recipe.sampling == "augmented" else crops


def augment(crops: Pair, random: np.random.Generator) -> Pair:
    """Turn (crops, 2, side, side), and give each source another camera, exposure and weather."""
    crops = np.rot90(crops, int(random.integers(4)), (2, 3))[..., :: random.choice([-1, 1])]
    return np.stack([_as_another_camera(crops[:, n], random) for n in range(2)], 1)


def _as_another_camera(planes: Pair, random: np.random.Generator) -> Pair:
    if random.random() < 0.25:
        sigma = random.uniform(0.5, 1.5)
        planes = np.array([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in planes])
    if random.random() < 0.7:
        # A steep curve leaves lamps and people bright in a dark scene. A short range is haze.
        gamma, span = np.exp(random.uniform(-0.4, 1.3)), random.uniform(0.3, 1.1)
        planes = planes.clip(0, 1) ** gamma * span + (1 - span) * random.random() ** 2
    if random.random() < 0.3:
        noise = random.normal(0, random.uniform(0, 0.02), planes.shape)
        return (planes + noise).clip(0, 1).astype(np.float32)
    return planes.clip(0, 1).astype(np.float32)
