"""How a PyTorch network learns about the whole scene: only through means, which it asks a `Pool`.

A survey notes the answers. Each tile is then given the same ones, and so tiles have no seams.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Pool = Callable[[Tensor], Tensor]
"""From (count, channels, rows, cols) to each channel's mean over the scene, with sides of 1."""


def means_by_scene(maps: Tensor, crops: int) -> Tensor:
    """For a batch in which each run of `crops` images is from one scene."""
    return maps.mean((2, 3), keepdim=True).unflatten(0, (-1, crops)).mean(1)


def by_scene(crops: int) -> Pool:
    return lambda maps: means_by_scene(maps, crops).repeat_interleave(crops, 0)


def over_batch(maps: Tensor) -> Tensor:
    return maps.mean((0, 2, 3), keepdim=True)


class NotingPool:
    """Takes a batch as one scene, and notes each answer.

    `given` are the `noted` means of an earlier pass, to answer with where they are numbers.
    """

    def __init__(self, given: Tensor | None = None) -> None:
        self._given, self._count = given, 0
        self._answers: list[Tensor] = []

    def __call__(self, maps: Tensor) -> Tensor:
        means = maps.mean((0, 2, 3))
        first, self._count = self._count, self._count + int(maps.shape[1])
        if self._given is not None:
            given = self._given[first : self._count]
            means = torch.where(given.isnan(), means, given)
        self._answers.append(means)
        return means[None, :, None, None]

    @property
    def noted(self) -> Tensor:
        return torch.cat(self._answers) if self._answers else torch.empty(0)
