"""The method `learned-pyramid`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion._support.curves import between
from fusion._support.gpu import on_gpu
from fusion._support.stored_names import stored_as
from fusion.engine.warmth.cells import CELL
from fusion.engine.warmth.light import Light
from fusion.engine.warmth.tint import Tint
from fusion.method import Method, Plane, Sample, Toning, Window
from fusion.methods import models
from fusion.methods.learned.files import digest_of
from fusion.methods.learned.method import LearnedMethod
from fusion.methods.learned.pyramid.inference import fuse_planes
from fusion.methods.learned.pyramid.lift import LIFT_REACH
from fusion.methods.learned.pyramid.tone import Tone
from fusion.methods.learned.pyramid.weights import load_weights

if TYPE_CHECKING:
    from torch import nn

    from fusion.methods.learned.trainable import Trainable

_SAME_LIGHT = {"visible_mean": 0.12, "infrared_mean": 0.25, "daylight": 0.4, "colour": 0.4}
"""How far each may move from a camera's survey, as traffic moves it. At twice that, none holds."""


@stored_as("learned-pyramid")
class Surveyed(NamedTuple):
    light: Light
    """What sets the tone."""
    seen: Light
    """The light for which that holds."""


class LearnedPyramid(LearnedMethod):
    """A small network mixes the bands of two Laplacian pyramids. Fast, and keeps people in sight.

    A warm body that the mix does not show is lightened, and tinted where that is not enough.
    """

    class Settings(Method.Settings):
        weights: str = Field(
            "tuned", description="tuned, or the path or URL of a file from train or tune"
        )
        tint: bool = Field(
            True, description="false keeps the visible's colours, and shows bodies as in grey"
        )

    tasks = ("infrared-visible",)
    halo, lattice = LIFT_REACH, 2 * CELL
    surveys = "light"  # A glimpse, whose `Light` also sets the tint.
    prefers_bytes = is_thread_safe = True

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        self.weights = load_weights(settings.weights, read_model)
        self.model_digest = digest_of(self.weights)

    @staticmethod
    def trainable() -> "type[Trainable]":
        from fusion.methods.learned.pyramid.trainable import PyramidTrainable

        return PyramidTrainable

    def portable(self) -> "nn.Module":
        return self.trainable().holding(self.weights, self.settings.weights).network

    def survey(self, sample: Sample) -> Surveyed:
        (infrared, visible), colour = sample.glimpse()
        light = Light.of(infrared, visible, np.float32(colour * self.settings.tint), np.mean)
        return Surveyed(light, light)

    def adapt(self, context: Surveyed, sample: Sample) -> Surveyed:
        """Fade to the scene's own survey as the light changes: noon's would hide a night."""
        own = self.survey(sample).light
        change = max(
            abs(getattr(own, name) - getattr(context.seen, name)) / allowed
            for name, allowed in _SAME_LIGHT.items()
        )
        if change <= 1:
            return context
        light = between(np.array(context.light), np.array(own), min(change - 1, 1))
        return Surveyed(Light(*light), own)

    def colouring(self, context: Surveyed) -> Tint | None:
        return Tint.for_light(context.light)

    def toning(self, context: Surveyed) -> Toning:
        return Tone.of(context.light).alone

    def fuse(self, window: Window, context: Surveyed) -> Plane:
        return next(self.fuse_frames([list(window.planes)], context))

    def fuse_frames(
        self, pairs: Iterable[Sequence[NDArray[Any]]], context: Surveyed
    ) -> Iterator[NDArray[Any]]:
        if on_gpu():
            from fusion.methods.learned.pyramid.torch_inference import fuse_in_batches

            return fuse_in_batches(pairs, context.light, self.weights, "cuda")
        tone = Tone.of(context.light)
        return (fuse_planes(pair, tone, self.weights) for pair in pairs)
