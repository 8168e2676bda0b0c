"""Training crops from made cameras in made weather: glare, smoke, noise and misalignment."""

from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import AnyFloats, Floats
from fusion.engine.warmth.cells import CELL, Filters
from fusion.engine.warmth.light import Light
from fusion.methods.learned.batches import Pair

_LARGEST_SHIFT = 2
_SHARE_IN_COLOUR = 0.45


class _Cloud(NamedTuple):
    """Of light or of smoke."""

    centre: AnyFloats
    radii: AnyFloats
    strength: float

    def at(self, rows: AnyFloats, cols: AnyFloats) -> Floats:
        down, across = (
            np.exp(-np.square((places - centre) / radius), dtype=np.float32)
            for places, centre, radius in zip((rows, cols), self.centre, self.radii, strict=True)
        )
        return np.outer(self.strength * down, across)


class _Conditions:
    def __init__(self, random: np.random.Generator, near: AnyFloats) -> None:
        def cloud(chance: float, radii: tuple[int, int], most: float) -> _Cloud:
            strength = random.uniform(most / 3, most) * (random.random() < chance)
            return _Cloud(near + random.normal(0, 35, 2), random.uniform(*radii, 2), strength)

        self._glare, self._smoke = cloud(0.2, (20, 90), 3), cloud(0.15, (50, 250), 2)
        self._smoke_level = random.uniform(0.3, 0.8)
        # Thermal cameras differ most: some leave the background black, others stretch it to grey.
        self._gammas = np.exp(random.uniform([-0.8, -0.4], [0.4, 0.6]))
        self._spans = np.where(random.random(2) < 0.5, 1, random.uniform(0.4, 1.15, 2))
        self._blacks = (1 - self._spans) * random.uniform(0, 0.7, 2)

    def applied(self, pair: Pair, rows: AnyFloats, cols: AnyFloats) -> Floats:
        infrared, visible = (
            plane.astype(np.float32).clip(0, 1) ** float(gamma) * float(span) + float(black)
            for plane, gamma, span, black in zip(
                pair, self._gammas, self._spans, self._blacks, strict=True
            )
        )
        visible += np.minimum(self._smoke.at(rows, cols), 0.97) * (self._smoke_level - visible)
        visible += self._glare.at(rows, cols)
        return np.array([infrared, visible]).clip(0, 1)


def hard_crop(scene: Pair, side: int, random: np.random.Generator) -> tuple[Floats, Light]:
    """A crop of a scene that is no smaller, and the light of all the scene in those conditions."""
    cells = scene[:, CELL // 2 :: CELL, CELL // 2 :: CELL].astype(np.float32)
    spare = np.subtract(scene.shape[1:], side)
    corner = np.clip(_place_of_interest(cells, random) - side // 2, 0, spare)
    shift = random.integers(-_LARGEST_SHIFT, _LARGEST_SHIFT + 1, 2) * (random.random() < 0.5)
    corners = np.clip(corner + shift, 0, spare), corner
    pair = np.array([scene[n, y : y + side, x : x + side] for n, (y, x) in enumerate(corners)])

    conditions = _Conditions(random, corner + side / 2)
    sample = conditions.applied(cells, *(np.arange(size) * float(CELL) for size in cells.shape[1:]))
    light = Light.of(sample[0], sample[1], random.random() < _SHARE_IN_COLOUR, np.mean)
    pair = conditions.applied(pair, *(start + np.arange(side) for start in corner))
    pair = np.array([_through_a_sensor(plane, random) for plane in pair])
    return pair[..., :: random.choice([-1, 1])], light


def _place_of_interest(cells: Floats, random: np.random.Generator) -> AnyFloats:
    """People and lamps cover little of a scene, so they are chosen more often than by chance."""
    infrared, visible = cells
    warm = (infrared - Filters.mean(infrared, 13)).clip(0) ** 2
    odds = (warm, visible > 0.95, 0 * warm)[random.choice(3, p=[0.35, 0.15, 0.5])].ravel() + 1e-9
    cell = random.choice(len(odds), p=odds.astype(float) / odds.sum(dtype=float))
    return np.multiply(np.unravel_index(cell, infrared.shape), CELL) + random.integers(-32, 33, 2)


def _through_a_sensor(plane: Floats, random: np.random.Generator) -> Floats:
    if random.random() < 0.2:
        plane = np.asarray(cv2.GaussianBlur(plane, (0, 0), random.uniform(0.5, 1.5)))
    if random.random() < 0.4:
        noise = random.uniform(0, 0.015) * random.standard_normal(plane.shape, np.float32)
        plane = plane + noise * (plane < 1)  # A saturated pixel has none.
    return plane.clip(0, 1)
