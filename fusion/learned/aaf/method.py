"""The method `aaf`."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from fusion import models
from fusion.arrays import AnyFloats
from fusion.errors import InputError
from fusion.learned.aaf.architecture import HALO
from fusion.learned.aaf.inference import CpuInference
from fusion.learned.aaf.pooling import Context
from fusion.learned.aaf.weights import Weights, load_weights
from fusion.learned.method import LearnedMethod
from fusion.method import Method, Plane, Sample, Window
from fusion.stored_names import stored_as

if TYPE_CHECKING:
    from fusion.learned.trainable import Trainable

_SAME_LIGHT, _OTHER_LIGHT = 0.08, 0.2


@stored_as("aaf")
class AafContext(NamedTuple):
    attention: Context
    levels: AnyFloats
    """The mean of each source, for which that attention holds."""


class Inference(Protocol):
    def survey(self, windows: Sequence[Window]) -> Context: ...

    def fuse(self, planes: AnyFloats, context: Context) -> Plane: ...


def inference_for(weights: Weights) -> Inference:
    """On a GPU if this process was given one, as Ray does through `CUDA_VISIBLE_DEVICES`."""
    if os.environ.get("CUDA_VISIBLE_DEVICES"):
        import torch

        from fusion.learned.aaf.torch_inference import TorchInference

        if torch.cuda.is_available():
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
        from fusion.learned.aaf.trainable import AafTrainable

        return AafTrainable

    def survey(self, sample: Sample) -> AafContext:
        windows = sample.windows()
        if (count := len(windows[0].planes)) != 2:
            raise InputError(f"aaf fuses two sources, but was given {count}")
        return AafContext(self._inference.survey(windows), _mean_levels(windows))

    def adapt(self, context: AafContext, sample: Sample) -> AafContext:
        """Fade to the scene's own attention as the light changes: noon's turns a night black."""
        windows = sample.windows()
        levels = _mean_levels(windows)
        change = np.abs(levels - context.levels).sum()
        if change <= _SAME_LIGHT:
            return context
        kept = np.float32(np.interp(change, [_SAME_LIGHT, _OTHER_LIGHT], [1, 0]))
        own = self._inference.survey(windows)
        return AafContext(kept * context.attention + (1 - kept) * own, levels)

    def fuse(self, window: Window, context: AafContext) -> Plane:
        return self._inference.fuse(window.planes, context.attention)

    @property
    def _inference(self) -> Inference:
        """Made where it is first used, so that each worker chooses its own device."""
        return _inference_of_thread(self.weights, threading.get_ident())


def _mean_levels(windows: Sequence[Window]) -> AnyFloats:
    totals = np.sum([w.planes.sum((1, 2), float, where=w.valid) for w in windows], axis=0)
    return totals / max(sum(np.count_nonzero(window.valid) for window in windows), 1)
