"""AAF model files, and their weights in the form that inference wants."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion import models
from fusion.aaf.architecture import MERGES, NORM_EPSILON, REDUCTION, SOBEL_SCALE, Architecture
from fusion.arrays import AnyFloats
from fusion.errors import SettingsError

BUNDLED = ("tuned", "paper")
KIND = "set of AAF weights"
_CHECKSUM = "sha256"

Arrays = dict[str, NDArray[Any]]


class Layer(NamedTuple):
    """A convolution with its batch norm folded in."""

    taps: AnyFloats
    """(outputs, inputs, 3, 3), or (outputs, inputs) for a 1x1 convolution."""
    bias: AnyFloats


class Bottleneck(NamedTuple):
    reduce: Layer
    expand: Layer


class Stage(NamedTuple):
    pooled: Bottleneck
    local: Bottleneck


class SobelResidual(NamedTuple):
    residual: Layer
    """With the shortcut added to its centre taps."""
    edges: AnyFloats


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: Arrays
    """As the PyTorch network names them."""
    architecture: Architecture
    stem: Layer
    shallow: SobelResidual
    deep: SobelResidual
    split: Layer
    merges: tuple[list[Stage] | Layer, ...]
    """For each of `MERGES`, the stages of attention or the layer that mixes a concatenation."""
    output: Layer

    @cached_property
    def digest(self) -> str:
        return _checksum(self.arrays).tobytes().hex()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def encode_checked(kind: str, arrays: Arrays, recipe: str) -> bytes:
    """A model file with a checksum, since safetensors would not notice a flipped bit."""
    return models.encode(kind, arrays | {_CHECKSUM: _checksum(arrays)}, recipe)


def decode_checked(kind: str, data: bytes, name: str) -> Arrays:
    arrays = models.decode(kind, data, name)
    if _CHECKSUM not in arrays:
        raise SettingsError(f"{name}: not a {kind} that nightfuse wrote")
    if not np.array_equal(arrays.pop(_CHECKSUM), _checksum(arrays)):
        raise SettingsError(f"{name}: damaged, as its checksum does not match")
    return arrays


def load_weights(name: str, read_model: models.Reader = models.read_local) -> Weights:
    """Load a bundled model by name, or a file that `train` or `tune` wrote."""
    if name in BUNDLED:
        data = models.read_bundled(f"aaf-{name}")
    else:
        models.require_model_file("weights", name, BUNDLED)
        data = read_model(name)
    arrays = decode_checked(KIND, data, name)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SettingsError(f"{name}: some weights are not finite")
    try:
        return fold(arrays)
    except (KeyError, ValueError) as error:
        problem = str(error).splitlines()[0]
        raise SettingsError(f"{name}: does not fit the AAF network ({problem})") from None


def fold(arrays: Arrays) -> Weights:
    """Fold each batch norm into its convolution. Reshaping checks every size on the way."""
    architecture = _architecture_of(arrays)
    width, narrow = architecture.width, architecture.width // REDUCTION

    def plain(name: str, *shape: int) -> Layer:
        return Layer(
            arrays[f"{name}.weight"].reshape(shape), arrays[f"{name}.bias"].reshape(shape[0])
        )

    def normalised(name: str, *shape: int) -> Layer:
        gain, bias, mean, variance = (
            arrays[f"{name}.norm.{part}"].reshape(shape[0])
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + NORM_EPSILON)
        taps = arrays[f"{name}.convolution.weight"].reshape(shape)
        return Layer(np.einsum("o...,o->o...", taps, scale, order="C"), bias - mean * scale)

    def sobel_residual(name: str) -> SobelResidual:
        residual = normalised(f"{name}.residual", width, width, 3, 3)
        residual.taps[:, :, 1, 1] += np.eye(width)
        edges = arrays[f"{name}.edges.weight"].reshape(width, width)
        return SobelResidual(residual, edges * SOBEL_SCALE)

    def bottleneck(name: str) -> Bottleneck:
        reduce = normalised(f"{name}.reduce", narrow, width)
        return Bottleneck(reduce, normalised(f"{name}.expand", width, narrow))

    def merge(name: str) -> list[Stage] | Layer:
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


def _architecture_of(arrays: Arrays) -> Architecture:
    stages = {name.split(".")[2] for name in arrays if ".stages." in name}
    return Architecture(
        width=len(arrays["stem.norm.weight"]),
        stages=max(len(stages), 1),
        enhancement="concatenation" if "enhance.mix.weight" in arrays else "attention",
        decoder="concatenation" if "inject.mix.weight" in arrays else "attention",
    )


def _checksum(arrays: Arrays) -> NDArray[np.uint8]:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
