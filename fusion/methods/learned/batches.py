"""Batches of crops from an archive of any size. A batch depends on nothing but its step."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats, Floats
from fusion.errors import InputError
from fusion.methods.learned.settings import TrainingSettings

Pair = AnyFloats
"""(2, rows, cols) in [0, 1], infrared first. Scenes that are kept in memory are half floats."""
PairReader = Callable[[], Pair | None]
"""Reads a scene, or gives None if it is damaged."""
Examples = tuple[Floats, ...]
"""Arrays whose first axis runs over crops, or over scenes."""

SCENES_IN_MEMORY = 256
_KEPT_SIDE = 768  # With half floats, the scenes in memory then take at most 600 MB.


class ExampleMaker(Protocol):
    """What batches need of a `Trainable`."""

    settings: Any
    margin: ClassVar[int]

    def examples(self, scene: Pair, random: np.random.Generator) -> Examples: ...


class Batches:
    """Draws from a window of scenes that slides over the shuffled archive, one scene a step."""

    def __init__(
        self, readers: Sequence[PairReader], learner: ExampleMaker, worker: int = 0
    ) -> None:
        self._readers, self._learner, self._worker = readers, learner, worker
        self._settings: TrainingSettings = learner.settings
        self._order = np.random.default_rng([self._settings.seed, worker]).permutation(len(readers))
        self._in_memory: dict[int, NDArray[np.float16] | None] = {}

    def at(self, step: int) -> Examples:
        """Each scene's examples lie together."""
        random = np.random.default_rng([self._settings.seed, self._worker, step])
        count = len(self._order)
        window = self._order[(step + np.arange(min(count, SCENES_IN_MEMORY))) % count]
        if count > SCENES_IN_MEMORY:
            self._in_memory.pop(self._order[(step - 1) % count], None)

        chosen = []
        for index in random.permutation(window):
            if (pair := self._scene(index)) is not None:
                chosen.append(pair)
            if len(chosen) == self._settings.batch:
                break
        if not chosen:
            raise InputError(f"none of {len(window)} training scenes can be read")
        pairs = (chosen[n % len(chosen)] for n in range(self._settings.batch))
        examples = [self._learner.examples(pair, random) for pair in pairs]
        return tuple(map(np.concatenate, zip(*examples, strict=True)))

    def _scene(self, index: int) -> NDArray[np.float16] | None:
        if index not in self._in_memory:
            pair = self._readers[index]()
            self._in_memory[index] = None if pair is None else self._worth_keeping(pair, index)
        return self._in_memory[index]

    def _worth_keeping(self, pair: Pair, index: int) -> NDArray[np.float16]:
        side = self._settings.crop + 2 * self._learner.margin
        lacking = [(0, max(side - size, 0)) for size in pair.shape[1:]]
        pair = np.pad(pair, [(0, 0), *lacking], mode="symmetric")
        random = np.random.default_rng([self._settings.seed, self._worker, 0, index])
        return cut(pair, _KEPT_SIDE, self._settings, random).astype(np.float16)


def crops_of(
    scene: Pair, settings: TrainingSettings, margin: int, random: np.random.Generator
) -> Floats:
    """(crops, 2, side, side), with their margins on."""
    cuts = [cut(scene, settings.crop + 2 * margin, settings, random) for _ in range(settings.crops)]
    crops = np.array(cuts, np.float32)
    return augment(crops, random) if settings.sampling == "augmented" else crops


def cut(scene: Pair, side: int, settings: TrainingSettings, random: np.random.Generator) -> Pair:
    spare = np.maximum(np.subtract(scene.shape[1:], side), 0)
    top, left = spare // 2 if settings.sampling == "centre" else random.integers(spare + 1)
    return scene[:, top : top + side, left : left + side]


def augment(crops: Floats, random: np.random.Generator) -> Floats:
    """Turn (crops, 2, side, side), and give each source another camera, exposure and weather."""
    crops = np.rot90(crops, int(random.integers(4)), (2, 3))[..., :: random.choice([-1, 1])]
    return np.stack([_as_another_camera(crops[:, n], random) for n in range(2)], 1)


def _as_another_camera(planes: Pair, random: np.random.Generator) -> Floats:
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
