"""The network of equations 1 to 6, in PyTorch.

No layer pads: each takes a pixel off every side, and the caller brings a margin of `HALO`. A crop
then trains exactly as it would inside a whole image.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fusion.methods.learned.aaf.architecture import (
    HALO,
    LEAK,
    NORM_EPSILON,
    REDUCTION,
    SOBEL_SCALE,
    Architecture,
    Merge,
)
from fusion.methods.learned.operators import sobel_magnitude, trim
from fusion.methods.learned.scene_means import means_by_scene

Pooling = Callable[[nn.Module, Tensor], Tensor]
"""Gives G(X) of equation 2, from the layers that follow the pooling and the maps X."""


def pool_by_scene(crops: int) -> Pooling:
    """For a batch in which each run of `crops` images is from one scene."""
    return lambda branch, maps: branch(means_by_scene(maps, crops)).repeat_interleave(crops, 0)


def with_margin(pairs: Tensor) -> Tensor:
    return functional.pad(pairs, [HALO] * 4, mode="replicate")


class NormalisedConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, side, bias=False)
        self.norm = nn.BatchNorm2d(outputs, NORM_EPSILON)

    def forward(self, maps: Tensor) -> Tensor:
        norm = self.norm
        if norm.training or not torch.is_grad_enabled():
            return norm(self.convolution(maps))
        # Once its statistics are frozen, the norm is cheaper to train as part of the weights.
        scale = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        weight = self.convolution.weight * scale[:, None, None, None]
        return functional.conv2d(maps, weight, norm.bias - norm.get_buffer("running_mean") * scale)


class SobelResidual(nn.Module):
    """The SRM: a residual 3x3 convolution, plus a mixture of the channels' Sobel magnitudes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.residual = NormalisedConvolution(width, width, 3)
        self.edges = nn.Conv2d(width, width, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        edges = self.edges(sobel_magnitude(maps) * SOBEL_SCALE)
        return functional.leaky_relu(trim(maps, 1) + self.residual(maps) + edges, LEAK)


class Bottleneck(nn.Module):
    """``B(W2 relu(B(W1 X)))``: G of equation 2 on pooled maps, and L of equation 3 on pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = NormalisedConvolution(width, width // REDUCTION, 1)
        self.expand = NormalisedConvolution(width // REDUCTION, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.expand(self.reduce(maps).relu())


class ChannelAttention(nn.Module):
    """``F(X) = sigmoid(G(X) + L(X))``, equation 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pooled = Bottleneck(width)
        self.local = Bottleneck(width)

    def forward(self, maps: Tensor, pool: Pooling) -> Tensor:
        return (self.local(maps) + pool(self.pooled, maps)).sigmoid()


class AdaptiveFusion(nn.Module):
    """``X F + Y (1 - F)``, where F attends to X + Y (equation 4), then to the last result (5)."""

    def __init__(self, width: int, stages: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(ChannelAttention(width) for _ in range(stages))

    def forward(self, first: Tensor, second: Tensor, pool: Pooling) -> Tensor:
        merged, difference = first + second, first - second
        for attention in self.stages:
            merged = torch.addcmul(second, difference, attention(merged, pool))
        return merged


class Concatenation(nn.Module):
    """``W_A X + W_B Y``: the fixed rule of table 1 that the ablations put in place of AAF."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(2 * width, width, 1)

    def forward(self, first: Tensor, second: Tensor, pool: Pooling) -> Tensor:
        return self.mix(torch.cat([first, second], 1))


class Features(NamedTuple):
    """What the encoder makes of one source, all on one grid."""

    structure: Tensor
    modal: Tensor
    deep: Tensor
    shallow: Tensor


class Outputs(NamedTuple):
    infrared: Features
    visible: Features
    rebuilt: Tensor | None
    """(count, 2, rows, cols): both sources, each from the shared structure and its own maps."""
    fused: Tensor | None


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width = architecture.width

        def merge(kind: Merge) -> nn.Module:
            if kind == "attention":
                return AdaptiveFusion(width, architecture.stages)
            return Concatenation(width)

        self.stem = NormalisedConvolution(1, width, 3)
        self.shallow = SobelResidual(width)
        self.deep = SobelResidual(width)
        self.split = NormalisedConvolution(width, 2 * width, 3)
        self.enhance = merge(architecture.enhancement)
        self.inject = merge(architecture.decoder)
        self.link_deep = merge(architecture.decoder)
        self.link_shallow = merge(architecture.decoder)
        self.output = nn.Conv2d(width, 1, 3)

    def forward(
        self, pairs: Tensor, pool: Pooling, *, rebuild: bool = False, fuse: bool = True
    ) -> Outputs:
        """Run on (count, 2, rows, cols), infrared first. Images lose their margin."""
        both = self._encode(pairs.transpose(0, 1).flatten(0, 1)[:, None])
        infrared, visible = map(Features._make, zip(*(maps.chunk(2) for maps in both), strict=True))
        structure = self.enhance(infrared.structure, visible.structure, pool)  # Equation 6.

        # One pass decodes them all, so that batch norm keeps one set of statistics.
        wanted: list[tuple[Tensor, ...]] = [infrared[1:], visible[1:]] if rebuild else []
        if fuse:
            wanted.append(tuple(map(torch.add, infrared[1:], visible[1:])))
        inputs = zip(*((structure, *maps) for maps in wanted), strict=True)
        stacked = [torch.cat(maps) if len(maps) > 1 else maps[0] for maps in inputs]
        images = self._decode(Features(*stacked), pool).chunk(len(wanted))
        rebuilt = torch.cat(images[:2], 1) if rebuild else None
        return Outputs(infrared, visible, rebuilt, images[-1] if fuse else None)

    def fuse(self, pairs: Tensor) -> Tensor:
        """Fuse whole scenes into (count, 1, rows, cols)."""
        return self(with_margin(pairs), pool_by_scene(1)).fused

    def _encode(self, planes: Tensor) -> Features:
        shallow = self.shallow(functional.leaky_relu(self.stem(planes), LEAK))
        deep = self.deep(shallow)
        structure, modal = self.split(deep).tanh().chunk(2, 1)
        return Features(structure, modal, trim(deep, 1), trim(shallow, 2))

    def _decode(self, features: Features, pool: Pooling) -> Tensor:
        maps = self.inject(features.structure, features.modal, pool)
        maps = self.link_deep(maps, features.deep, pool)
        maps = self.link_shallow(maps, features.shallow, pool)
        return self.output(maps).sigmoid()
