"""The method `aaf`."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from pydantic import Field

from fusion._support.arrays import AnyFloats
from fusion._support.gpu import on_gpu
from fusion.errors import InputError
from fusion.method import Method, Plane, Sample, Window
from fusion.methods import models
from fusion.methods.learned.aaf.architecture import HALO
from fusion.methods.learned.aaf.inference import CpuInference
from fusion.methods.learned.aaf.pooling import Context
from fusion.methods.learned.aaf.weights import Weights, load_weights
from fusion.methods.learned.light import Pooled
from fusion.methods.learned.method import LearnedMethod

if TYPE_CHECKING:
    from torch import nn

    from fusion.methods.learned.trainable import Trainable


class Inference(Protocol):
    def survey(self, windows: Sequence[Window]) -> Context: ...

    def fuse(self, planes: AnyFloats, context: Context) -> Plane: ...


def inference_for(weights: Weights) -> Inference:
    if on_gpu():
        from fusion.methods.learned.aaf.torch_inference import TorchInference

        return TorchInference(weights, "cuda")
    return CpuInference(weights)


@lru_cache(maxsize=4)
def _inference_of_thread(weights: Weights, thread: int) -> Inference:
    return inference_for(weights)


class AttentionFusion(LearnedMethod):
    """A small network splits each source into structure and modal maps, and attention merges them.

    The survey pools the attention over the scene, so tiles match the whole image.
    """

    class Settings(Method.Settings):
        weights: str = Field(
            "tuned", description="tuned, paper, or the path or URL of a file from train or tune"
        )

    halo = HALO
    prefers_gpu = True

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        self.weights = load_weights(settings.weights, read_model)
        self.model_digest = self.weights.digest

    @staticmethod
    def trainable() -> "type[Trainable]":
        from fusion.methods.learned.aaf.trainable import AafTrainable

        return AafTrainable

    def portable(self) -> "nn.Module":
        from fusion.methods.learned.aaf.torch_inference import PortableNetwork

        return PortableNetwork(self.weights)

    def survey(self, sample: Sample) -> Pooled:
        windows = sample.windows()
        if (count := len(windows[0].planes)) != 2:
            raise InputError(f"aaf fuses two sources, but was given {count}")
        return Pooled.of(windows, self._inference.survey)

    def adapt(self, context: Pooled, sample: Sample) -> Pooled:
        return context.following(sample.windows(), self._inference.survey)

    def fuse(self, window: Window, context: Pooled) -> Plane:
        return self._inference.fuse(window.planes, context.values)

    @property
    def _inference(self) -> Inference:
        """Made where it is first used, so that each worker chooses its own device."""
        return _inference_of_thread(self.weights, threading.get_ident())
