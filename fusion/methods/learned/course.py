"""What a user asks of a training, and the settings that follow from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from fusion._support.urls import without_secrets
from fusion.errors import SettingsError, unknown_name
from fusion.methods import models
from fusion.methods.learned.files import Arrays
from fusion.methods.learned.method import trainable_named
from fusion.methods.learned.search_space import Range, SearchSpace, ranges_of
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.trainable import Trainable

_TRIAL_SETTINGS = {"steps": 400, "validations": 4}
_FEWEST_STEPS = 250  # However large its batches, a network needs some hundreds of steps.
_FINE_TUNING_RATE = 0.1


class Budget(NamedTuple):
    """How many trainings a search runs."""

    trials: int = 20
    finalists: int = 3
    """The best trials, which are trained again for the verdict, as are the defaults."""
    seeds: int = 5
    """How often each of those is. With 0 there is no verdict."""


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
    ranges: Mapping[str, Range] = field(default_factory=dict)
    """Of the settings that a search was asked to change. A training has none."""
    budget: Budget = field(default_factory=Budget)

    @classmethod
    def of(
        cls,
        method: str,
        recipe: str | None,
        given: Mapping[str, Any],
        read_model: models.Reader = models.read_local,
        *,
        search: Sequence[str] | None = None,
    ) -> Self:
        """Refuses all that is wrong on any cluster. `search` is None for a training."""
        trainable, changes = trainable_named(method), dict(given)
        known = [
            *trainable.Settings.fields(),
            "batches",
            *(() if search is None else Budget._fields),
        ]
        for key in changes.keys() - known:
            raise unknown_name("setting", key, known)
        if changes.keys() >= {"steps", "batches"}:
            raise SettingsError("steps and batches both say how long to train: set only one")
        batches = _count("batches", changes.pop("batches")) if "batches" in changes else None
        budget = Budget(
            **{key: _count(key, changes.pop(key)) for key in changes.keys() & Budget._fields}
        )

        start = None
        if name := str(changes.get("start", "")):
            start = trainable.files.read(name, read_model)
            changes["start"] = without_secrets(name)  # The recipe is stored, also in the model.
            trainable.holding(start, name)
            for key, value in trainable.shape_of(start).items():
                if str(changes.setdefault(key, value)) != str(value):
                    raise SettingsError(f"{key}={changes[key]}: start={name} has {key}={value}")

        fixed = [*changes, *(["steps"] if batches else [])]
        ranges = {} if search is None else ranges_of(trainable, search, fixed)
        course = cls(trainable, recipe, changes, start, batches, ranges, budget)
        settings = course.settings()
        if ranges:
            course.space(settings)
        return course

    @property
    def searched(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    def space(self, settings: TrainingSettings) -> SearchSpace:
        return SearchSpace.of(self.trainable, settings, self.ranges)

    def recipe_name(self, *, on_gpu: bool) -> str:
        is_long = on_gpu and self.start is None and "tuned" in self.trainable.recipes
        return self.recipe or ("tuned" if is_long else "quick")

    def full_length(self, workers: int, *, on_gpu: bool) -> dict[str, int]:
        """The setting for a training as long as the recipe's, and no shorter than a trial."""
        changes = {key: value for key, value in self.changes.items() if key != "steps"}
        whole = replace(self, changes=changes, batches=None, ranges={})
        steps = max(each.settings(workers, on_gpu=on_gpu).steps for each in (self, whole))
        return {"batches": steps * workers} if self.batches else {"steps": steps}

    def settings(
        self, workers: int = 1, *, on_gpu: bool = False, divided: bool = True
    ) -> TrainingSettings:
        """Each worker takes a batch a step. A recipe's steps are `divided` among the workers."""
        recipe = self.recipe_name(on_gpu=on_gpu)
        chosen = (_TRIAL_SETTINGS if self.ranges else {}) | dict(self.changes)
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


def _count(key: str, given: Any) -> int:
    text = str(given)
    count = int(text) if text.isdecimal() and len(text) < 10 else -1
    if key == "seeds" and (count < 0 or count == 1):
        raise SettingsError(f"seeds={given!r}: expected 2 or more, or 0 for no verdict")
    if key != "seeds" and count < 1:
        raise SettingsError(f"{key}={given!r}: expected a whole number above 0")
    return count
