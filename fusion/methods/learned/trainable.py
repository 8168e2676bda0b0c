"""A network with its losses: all that the training loop, Ray Train and Ray Tune know of it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from fusion.catalogue import create_method
from fusion.errors import SettingsError, unknown_name
from fusion.method import Method
from fusion.methods import models
from fusion.methods.learned import validation
from fusion.methods.learned.batches import Examples, Pair, crops_of
from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.settings import TrainingSettings
from fusion.tasks import INFRARED_VISIBLE


class Trainable(nn.Module, ABC):
    """One module holds all that learns, so that DDP sees which weights a step uses."""

    Settings: ClassVar[type[TrainingSettings]]
    files: ClassVar[WeightsFiles]
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Named sets of settings. `quick` is the default, and on GPUs `tuned` if there is one."""
    searched: ClassVar[Mapping[str, float]]
    """The loss weights that `tune` searches, and the most that each may be. The least is 0."""
    spaces: ClassVar[Mapping[str, Collection[str]]] = {}
    """Named parts of those, for `--search`."""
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

    @classmethod
    def method_with(cls, model: bytes, name: str = f"model{models.SUFFIX}") -> Method:
        return create_method(cls.files.method, INFRARED_VISIBLE, {"weights": name}, lambda _: model)

    @classmethod
    def measured(cls, objective: str) -> list[str]:
        """The metrics of a validation with this objective."""
        return [name for name in dict.fromkeys((*cls.metrics, objective)) if name != "score"]

    @classmethod
    def validate(
        cls, method: Method, pairs: Iterable[Pair], objective: str
    ) -> validation.Validation:
        return validation.validate(method, pairs, cls.measured(objective))

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        """The settings that shape the network, as a model file's weights show them."""
        return {}

    @classmethod
    def idle_settings(cls, possible: Mapping[str, Sequence[Any]]) -> set[str]:
        """Those that change nothing, when each setting is within its `possible` ends or choices."""
        with torch.device("meta"):
            statistics = list(cls(cls.Settings(**cls.recipes["quick"])).buffers())
        return set() if statistics else {"settle"}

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
        for key in changes.keys() - cls.Settings.fields():
            raise unknown_name("setting", key, cls.Settings.fields())
        try:
            return cls.Settings.model_validate({**cls.recipes[recipe], **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] == "value_error":  # One of our own checks.
                raise SettingsError(str(problem["ctx"]["error"])) from None
            name = problem["loc"][0]
            raise SettingsError(f"{name}={problem['input']!r}: {problem['msg']}") from None


def arrays_of(module: nn.Module) -> Arrays:
    """A copy of the weights and batch statistics."""
    state = module.state_dict()
    return {name: value.cpu().contiguous().numpy().copy() for name, value in state.items()}


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
