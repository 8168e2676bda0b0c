"""What a user asks of a training, and the settings that follow from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pydantic

from fusion.errors import SettingsError, unknown_name
from fusion.methods import models
from fusion.methods.learned.files import Arrays
from fusion.methods.learned.method import trainable_named
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.trainable import Trainable

_TRIALS = 20
_TRIAL_SETTINGS = {"steps": 400, "validations": 4}
_FEWEST_STEPS = 250  # However large its batches, a network needs some hundreds of steps.
_FINE_TUNING_RATE = 0.1


@dataclass(frozen=True)
class Course:
    trainable: type[Trainable]
    recipe: str | None
    changes: Mapping[str, Any]
    """The user's settings."""
    start: Arrays | None
    """The weights to go on from."""
    batches: int | None
    """The work of all workers together, if the user gave it."""
    trials: int
    """Of a search; else 0."""

    @classmethod
    def of(
        cls,
        method: str,
        recipe: str | None,
        given: Mapping[str, Any],
        read_model: models.Reader = models.read_local,
        *,
        searches: bool = False,
    ) -> Self:
        """Refuses all that is wrong on any cluster."""
        trainable, changes = trainable_named(method), dict(given)
        known = [*trainable.Settings.names(), "batches", *["trials"] * searches]
        for key in changes.keys() - known:
            raise unknown_name("setting", key, known)
        if changes.keys() >= {"steps", "batches"}:
            raise SettingsError("steps and batches both say how long to train: set only one")
        batches, trials = (_take_count(changes, key) for key in ("batches", "trials"))

        start = None
        if name := str(changes.get("start", "")):
            start = trainable.files.read(name, read_model)
            trainable.holding(start, name)
            for key, value in trainable.shape_of(start).items():
                if str(changes.setdefault(key, value)) != str(value):
                    raise SettingsError(f"{key}={changes[key]}: start={name} has {key}={value}")

        course = cls(trainable, recipe, changes, start, batches, trials or _TRIALS * searches)
        course.settings()
        if searches and not course.searched:
            raise SettingsError("every loss weight is set, so nothing is left to search: use train")
        return course

    @property
    def searched(self) -> tuple[str, ...]:
        """The loss weights that a search is free to change."""
        weights = self.trainable.searched if self.trials else ()
        return tuple(name for name in weights if name not in self.changes)

    def settings(
        self, workers: int = 1, *, on_gpu: bool = False, divided: bool = True
    ) -> TrainingSettings:
        """Each worker takes a batch a step. A recipe's steps are `divided` among the workers."""
        is_long = on_gpu and self.start is None and "tuned" in self.trainable.recipes
        recipe = self.recipe or ("tuned" if is_long else "quick")
        chosen = (_TRIAL_SETTINGS if self.trials else {}) | dict(self.changes)
        alone = self.trainable.settings_of(recipe, chosen)

        implied: dict[str, Any] = {}
        if self.batches:
            implied["steps"] = math.ceil(self.batches / workers)
        elif divided:
            implied["steps"] = max(
                math.ceil(alone.steps / workers), min(alone.steps, _FEWEST_STEPS)
            )
        if self.start is not None:  # A full rate, or new batch statistics, would undo the start.
            implied["learning_rate"] = alone.learning_rate * _FINE_TUNING_RATE
            implied["settle"] = math.ceil(alone.settle)
        return self.trainable.settings_of(recipe, chosen | implied | dict(self.changes))


def _take_count(changes: dict[str, Any], key: str) -> int | None:
    if (given := changes.pop(key, None)) is None:
        return None
    try:
        return pydantic.TypeAdapter(pydantic.PositiveInt).validate_python(given)
    except pydantic.ValidationError:
        raise SettingsError(f"{key}={given!r}: expected a whole number above 0") from None
