"""What a method that can be trained adds to a `Method`."""

import os
from abc import abstractmethod
from typing import TYPE_CHECKING

from fusion.catalogue import method_class, method_names
from fusion.errors import SettingsError
from fusion.method import Method

if TYPE_CHECKING:
    from fusion.learned.trainable import Trainable


class LearnedMethod(Method):
    """Its setting `weights` takes the files that its `Trainable` writes."""

    @staticmethod
    @abstractmethod
    def trainable() -> "type[Trainable]":
        """A function, so that a method which fuses without torch need not import it."""


def on_gpu() -> bool:
    """Whether this process was given a GPU, as Ray gives one through `CUDA_VISIBLE_DEVICES`."""
    if not os.environ.get("CUDA_VISIBLE_DEVICES"):
        return False
    import torch

    return torch.cuda.is_available()


def trainable_named(name: str) -> "type[Trainable]":
    if issubclass(method := method_class(name), LearnedMethod):
        return method.trainable()
    learned = [each for each in method_names() if issubclass(method_class(each), LearnedMethod)]
    raise SettingsError(
        f"the method {name} cannot be trained: the choices are {', '.join(learned)}"
    )
