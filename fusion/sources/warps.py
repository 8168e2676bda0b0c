"""A transform with perspective and the bend of a lens, for where an affine one is not enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fusion.sources.resampling import Affine, Coordinates

_FARTHEST_BENT = 1.2  # Beyond the corners the polynomial would fold back into the picture.
_NEAREST_HORIZON = 1e-3


@dataclass(frozen=True)
class Warp:
    """A homography onto a lens, whose radius r then becomes ``r (1 + bend r²)``.

    On the lens, the middle of the picture is at (0, 0), and its corners are at a radius of 1.
    """

    to_lens: tuple[float, ...]
    """The homography's nine numbers, row by row."""
    bend: float
    from_lens: Affine

    @classmethod
    def of(cls, to_lens: NDArray[np.floating], bend: float, from_lens: Affine) -> "Transform":
        """An `Affine`, if that says it all."""
        if bend or to_lens[2, :2].any():
            return cls(tuple(to_lens.ravel().tolist()), float(bend), from_lens)
        return from_lens @ Affine(*(to_lens[:2] / to_lens[2, 2]).ravel().tolist())

    @cached_property
    def tangent(self) -> Affine:
        """What it does in the middle of the lens."""
        homography = np.reshape(self.to_lens, (3, 3))
        depth = 1 / np.linalg.inv(homography)[2, 2]
        return self.from_lens @ Affine(*(homography[:2] / depth).ravel().tolist())

    @property
    def step(self) -> float:
        return self.tangent.step

    def __call__(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        a, b, c, d, e, f, g, h, i = self.to_lens
        nearness = 1 / np.maximum(g * x + (h * y + i), _NEAREST_HORIZON)
        x, y = (a * x + (b * y + c)) * nearness, (d * x + (e * y + f)) * nearness
        growth = 1 + self.bend * np.minimum(x * x + y * y, _FARTHEST_BENT**2)
        return self.from_lens(x * growth, y * growth)

    def __matmul__(self, first: Affine) -> "Warp":
        to_lens = np.reshape(self.to_lens, (3, 3)) @ first.matrix
        return replace(self, to_lens=tuple(to_lens.ravel().tolist()))

    def __rmatmul__(self, last: Affine) -> "Warp":
        return replace(self, from_lens=last @ self.from_lens)


Transform = Affine | Warp


def lens_of(shape: tuple[int, int]) -> Affine:
    """From a picture's lens to its pixels."""
    radius = math.hypot(*shape) / 2
    return Affine(a=radius, c=shape[1] / 2, e=radius, f=shape[0] / 2)


def tangent_of(transform: Transform) -> Affine:
    return transform.tangent if isinstance(transform, Warp) else transform


def as_numbers(transform: Transform) -> list[float]:
    """Six for an `Affine`. A `Warp` has those of `from_lens`, then its bend and `to_lens`."""
    if isinstance(transform, Warp):
        return [*transform.from_lens[:6], transform.bend, *transform.to_lens]
    return list(transform[:6])


def from_numbers(numbers: Sequence[float]) -> Transform:
    last = Affine(*numbers[:6])
    return Warp(tuple(numbers[7:]), numbers[6], last) if numbers[6:] else last
