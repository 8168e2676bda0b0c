"""Layers and fusion rules that several of the networks have."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from fusion.methods.learned.scene_means import Pool

Rule = Literal["sum", "mean", "l1"]

_EPSILON = 1e-5
_ROUNDING_VARIANCE = 1e-10


def convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    """It repeats the edge: zeros would draw a frame round a picture."""
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, padding_mode="replicate")


def chain(*widths: int, activation: Callable[[], nn.Module], stride: int = 1) -> nn.Sequential:
    """Convolutions from each width to the next, each with its activation."""
    pairs = pairwise(widths)
    return nn.Sequential(
        *(layer for pair in pairs for layer in (convolution(*pair, stride=stride), activation()))
    )


class DenseBlock(nn.Module):
    """Three layers, each joined to its input: four times the channels come out."""

    def __init__(self, width: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            chain(n * width, width, activation=activation) for n in (1, 2, 3)
        )

    def forward(self, maps: Tensor) -> Tensor:
        for layer in self.layers:
            maps = torch.cat([maps, layer(maps)], 1)
        return maps


class SceneNorm(nn.Module):
    """Instance norm over the scene, not the tile; with `across_channels`, layer norm."""

    def __init__(self, width: int, *, across_channels: bool = False) -> None:
        super().__init__()
        self.across_channels = across_channels
        self.scale = nn.Parameter(torch.ones(width))
        self.offset = nn.Parameter(torch.zeros(width))

    def forward(self, maps: Tensor, pool: Pool) -> Tensor:
        def mean(values: Tensor) -> Tensor:
            means = pool(values.float())  # Variances overflow in half precision.
            return means.mean(1, keepdim=True) if self.across_channels else means

        centred = maps - mean(maps)
        variance = mean(centred * centred)
        # On a blank scene, one norm after another would blow rounding errors up into stripes.
        varies = variance > _ROUNDING_VARIANCE
        gain = self.scale[:, None, None] * varies * (variance + _EPSILON).rsqrt()
        return torch.addcmul(self.offset[:, None, None], centred, gain)


def merge(rule: Rule, infrared: Tensor, visible: Tensor) -> Tensor:
    """`l1` weights each source by its share of the features' magnitude, over 3x3 pixels."""
    if rule != "l1":
        return infrared + visible if rule == "sum" else (infrared + visible) / 2
    activities = torch.cat([maps.abs().sum(1, keepdim=True) for maps in (infrared, visible)], 1)
    smooth = functional.avg_pool2d(functional.pad(activities, [1] * 4, mode="replicate"), 3, 1)
    return by_shares(infrared, visible, *smooth.chunk(2, 1))


def by_shares(first: Tensor, second: Tensor, first_weight: Tensor, second_weight: Tensor) -> Tensor:
    share = (first_weight + _EPSILON) / (first_weight + second_weight + 2 * _EPSILON)
    return second + share * (first - second)


def laplacian(images: Tensor, *, diagonals: bool) -> Tensor:
    """Over four or eight neighbours, one pixel smaller on every side."""
    corner = -float(diagonals)
    taps = [[corner, -1, corner], [-1, 4 - 4 * corner, -1], [corner, -1, corner]]
    return functional.conv2d(images, images.new_tensor([[taps]]))


def singly(pairs: Tensor) -> Tensor:
    """(count, 2, rows, cols) as (2 * count, 1, rows, cols)."""
    return pairs.flatten(0, 1)[:, None]
