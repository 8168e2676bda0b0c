"""A network with its losses: all that the training loop, Ray Train and Ray Tune know of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from fusion.errors import SettingsError, unknown_name
from fusion.methods.learned import validation
from fusion.methods.learned.batches import Examples, Pair, crops_of
from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.settings import TrainingSettings


class Trainable(nn.Module, ABC):
    """One module holds all that learns, so that DDP sees which weights a step uses."""

    Settings: ClassVar[type[TrainingSettings]]
    files: ClassVar[WeightsFiles]
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Named sets of settings. `quick` is the default, and on GPUs `tuned` if there is one."""
    searched: ClassVar[Mapping[str, float]]
    """The loss weights that `tune` searches, and the most that each may be. The least is 0."""
    published: ClassVar[Mapping[str, float]] = {}
    """Their values in the network's paper, with which a search begins."""
    metrics: ClassVar[tuple[str, ...]] = validation.METRICS
    """What a validation measures."""
    margin: ClassVar[int] = 0
    """The pixels that a crop needs around it, for a network that does not pad."""

    network: nn.Module
    """What a model file holds. Checkpoints also hold the other modules, such as a discriminator."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def forward(self, *batch: Any) -> dict[str, Tensor]:
        """The weighted terms of the loss, from each array of `examples` joined over the scenes.

        Their sum must reach every weight. A GAN gives both players' terms, each with the other
        player held still.
        """

    def examples(self, scene: Pair, random: np.random.Generator) -> Examples:
        """What a step learns from one whole scene: by default, (crops, 2, side, side)."""
        return (crops_of(scene, self.settings, self.margin, random),)

    def optimiser(self) -> torch.optim.Adam:
        """Each group of weights has its gradient clipped alone, and its own `lr` to schedule."""
        rate = self.settings.learning_rate
        return torch.optim.Adam(self.parameters(), rate, betas=(0.9, 0.99), fused=True)

    @staticmethod
    def score(metrics: Mapping[str, float]) -> float:
        """How good one fused scene is, from 0 to 1, by those of `metrics` that it defines."""
        return validation.score(metrics)

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        """The settings that shape the network, as a model file's weights show them."""
        return {}

    @classmethod
    def holding(cls, arrays: Arrays, name: str) -> Self:
        """With the network of the model file `name`."""
        try:
            with torch.random.fork_rng([]):
                trainable = cls(cls.Settings(**{**cls.recipes["quick"], **cls.shape_of(arrays)}))
            load_arrays(trainable.network, arrays)
        except (LookupError, ValueError, RuntimeError) as error:
            raise cls.files.misfit(name, error) from None
        return trainable

    @classmethod
    def settings_of(cls, recipe: str, changes: Mapping[str, Any]) -> TrainingSettings:
        """A recipe with the user's settings laid over it."""
        if recipe not in cls.recipes:
            raise unknown_name("recipe", recipe, cls.recipes)
        for key in changes.keys() - cls.Settings.names():
            raise unknown_name("setting", key, cls.Settings.names())
        try:
            return cls.Settings.model_validate({**cls.recipes[recipe], **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:  # The settings do not go together.
                raise SettingsError(str(problem["ctx"]["error"])) from None
            name = problem["loc"][0]
            raise SettingsError(f"{name}={problem['input']!r}: {problem['msg']}") from None


def arrays_of(module: nn.Module) -> Arrays:
    """A copy of the weights and batch statistics."""
    state = module.state_dict()
    return {name: value.cpu().contiguous().numpy().copy() for name, value in state.items()}


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
