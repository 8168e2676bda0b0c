"""AAF model files, and their weights in the form that inference wants."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.methods import models
from fusion.methods.learned.aaf.architecture import (
    MERGES,
    NORM_EPSILON,
    REDUCTION,
    SOBEL_SCALE,
    Architecture,
)
from fusion.methods.learned.files import Arrays, WeightsFiles, digest_of

FILES = WeightsFiles("aaf", "AAF", bundled=("tuned", "paper"))


class FoldedLayer(NamedTuple):
    """A convolution with its batch norm folded in."""

    taps: AnyFloats
    """(outputs, inputs, 3, 3), or (outputs, inputs) for a 1x1 convolution."""
    bias: AnyFloats


class FoldedBottleneck(NamedTuple):
    reduce: FoldedLayer
    expand: FoldedLayer


class Stage(NamedTuple):
    pooled: FoldedBottleneck
    local: FoldedBottleneck


class FoldedSobelResidual(NamedTuple):
    residual: FoldedLayer
    """With the shortcut added to its centre taps."""
    edges: AnyFloats


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: Arrays
    """As the PyTorch network names them."""
    architecture: Architecture
    stem: FoldedLayer
    shallow: FoldedSobelResidual
    deep: FoldedSobelResidual
    split: FoldedLayer
    merges: tuple[list[Stage] | FoldedLayer, ...]
    """For each of `MERGES`, the stages of attention or the layer that mixes a concatenation."""
    output: FoldedLayer

    @cached_property
    def digest(self) -> str:
        return digest_of(self.arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def load_weights(name: str, read_model: models.Reader = models.read_local) -> Weights:
    arrays = FILES.read(name, read_model)
    try:
        return fold(arrays)
    except (KeyError, ValueError) as error:
        raise FILES.misfit(name, error) from None


def fold(arrays: Arrays) -> Weights:
    """Fold each batch norm into its convolution. Reshaping checks every size on the way."""
    architecture = architecture_of(arrays)
    width, narrow = architecture.width, architecture.width // REDUCTION

    def plain(name: str, *shape: int) -> FoldedLayer:
        return FoldedLayer(
            arrays[f"{name}.weight"].reshape(shape), arrays[f"{name}.bias"].reshape(shape[0])
        )

    def normalised(name: str, *shape: int) -> FoldedLayer:
        gain, bias, mean, variance = (
            arrays[f"{name}.norm.{part}"].reshape(shape[0])
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + NORM_EPSILON)
        taps = arrays[f"{name}.convolution.weight"].reshape(shape)
        return FoldedLayer(np.einsum("o...,o->o...", taps, scale, order="C"), bias - mean * scale)

    def sobel_residual(name: str) -> FoldedSobelResidual:
        residual = normalised(f"{name}.residual", width, width, 3, 3)
        residual.taps[:, :, 1, 1] += np.eye(width)
        edges = arrays[f"{name}.edges.weight"].reshape(width, width)
        return FoldedSobelResidual(residual, edges * SOBEL_SCALE)

    def bottleneck(name: str) -> FoldedBottleneck:
        reduce = normalised(f"{name}.reduce", narrow, width)
        return FoldedBottleneck(reduce, normalised(f"{name}.expand", width, narrow))

    def merge(name: str) -> list[Stage] | FoldedLayer:
        if f"{name}.mix.weight" in arrays:
            return plain(f"{name}.mix", width, 2 * width)
        stages = (f"{name}.stages.{n}" for n in range(architecture.stages))
        return [
            Stage(bottleneck(f"{stage}.pooled"), bottleneck(f"{stage}.local")) for stage in stages
        ]

    return Weights(
        arrays,
        architecture,
        stem=normalised("stem", width, 1, 3, 3),
        shallow=sobel_residual("shallow"),
        deep=sobel_residual("deep"),
        split=normalised("split", 2 * width, width, 3, 3),
        merges=tuple(map(merge, MERGES)),
        output=plain("output", 1, width, 3, 3),
    )


def architecture_of(arrays: Arrays) -> Architecture:
    stages = {name.split(".")[2] for name in arrays if ".stages." in name}
    return Architecture(
        width=len(arrays["stem.norm.weight"]),
        stages=max(len(stages), 1),
        enhancement="concatenation" if "enhance.mix.weight" in arrays else "attention",
        decoder="concatenation" if "inject.mix.weight" in arrays else "attention",
    )
