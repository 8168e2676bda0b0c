"""What a method that can be trained adds to a `Method`."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from fusion.catalogue import method_class, method_names
from fusion.errors import SettingsError
from fusion.method import Method

if TYPE_CHECKING:
    from torch import nn

    from fusion.methods.learned.trainable import Trainable


class LearnedMethod(Method):
    """Its setting `weights` takes the files that its `Trainable` writes."""

    surveys: ClassVar[str] = "windows"
    """What its survey looks at, of a `Sample`."""

    @staticmethod
    @abstractmethod
    def trainable() -> "type[Trainable]":
        """A function, so that a method which fuses without torch need not import it."""

    def portable(self) -> "nn.Module | None":
        """For `export`: the whole method in PyTorch, for any size, if it has such a form.

        Its `forward(pairs, pool, colour)` surveys only through the `Pool` of `scene_means`.
        """
        return None


def trainable_named(name: str) -> "type[Trainable]":
    if issubclass(method := method_class(name), LearnedMethod):
        return method.trainable()
    learned = [each for each in method_names() if issubclass(method_class(each), LearnedMethod)]
    raise SettingsError(
        f"the method {name} cannot be trained: the choices are {', '.join(learned)}"
    )
