"""The settings that a search may change, the values that it may try, and those it must beat."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pydantic
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic.fields import FieldInfo

from fusion.errors import SettingsError, unknown_name
from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.trainable import Trainable

Range = FloatDistribution | IntDistribution | CategoricalDistribution
Values = dict[str, Any]
"""Of the settings that are searched."""

DEFAULT_SPACE = "loss-weights"

_DIGITS = 3  # So that a short command gives exactly the values that were tried.
_NEVER_SEARCHED = ("start", "seed", "validations", "held_out", "objective", "patience")
"""Trials that differed in these could not be compared."""


class SearchSpace(NamedTuple):
    settings: TrainingSettings
    """The defaults: the recipe, with what the user set."""
    ranges: Mapping[str, Range]
    published: Mapping[str, float]
    idle: tuple[str, ...]
    """The settings that were asked for and left out, since they can matter in no trial."""

    @classmethod
    def of(
        cls, trainable: type[Trainable], settings: TrainingSettings, asked: Mapping[str, Range]
    ) -> Self:
        possible = {name: [value] for name, value in settings.by_name.items()}
        possible |= {name: list(_ends(each)) for name, each in asked.items()}
        idle = trainable.idle_settings(possible)
        ranges = {name: each for name, each in asked.items() if name not in idle}
        left_out = tuple(name for name in asked if name in idle)
        if not ranges:
            raise SettingsError(
                f"nothing is left to search, as {', '.join(left_out)} cannot matter with these "
                "settings: use train, or --search others"
            )
        return cls(settings, ranges, trainable.published, left_out)

    @property
    def defaults(self) -> Values:
        return self.values_in(self.settings.by_name)

    @property
    def yardsticks(self) -> dict[str, Values]:
        """What the search begins with, by origin: the paper's values, and the defaults."""
        paper = self.values_in({**self.settings.by_name, **self.published})
        if paper == self.defaults or not self.settings_with(paper):
            return {"recipe": self.defaults}
        return {"paper": paper, "recipe": self.defaults}

    def origin(self, values: Values) -> str:
        return next((name for name, own in self.yardsticks.items() if own == values), "search")

    def values_in(self, settings: Mapping[str, Any]) -> Values:
        return {name: settings[name] for name in self.ranges}

    def settings_with(self, values: Values) -> TrainingSettings | None:
        """None if the values do not go together."""
        try:
            return self.settings.model_validate(self.settings.by_name | values)
        except pydantic.ValidationError:
            return None

    def holds(self, name: str, value: Any) -> bool:
        """A yardstick's values may lie outside the ranges."""
        if isinstance(each := self.ranges[name], CategoricalDistribution):
            return value in each.choices
        return each.low <= value <= each.high

    def rounded(self, values: Values) -> Values:
        return {name: self._rounded(name, value) for name, value in values.items()}

    def _rounded(self, name: str, value: Any) -> Any:
        if isinstance(each := self.ranges[name], CategoricalDistribution):
            return value
        if isinstance(each, FloatDistribution):
            return min(max(float(f"{value:.{_DIGITS}g}"), each.low), each.high)
        rules = self.settings.fields()[name].metadata
        multiple = max((getattr(rule, "multiple_of", 1) for rule in rules), default=1)
        return round(value / multiple) * multiple


def ranges_of(
    trainable: type[Trainable], words: Sequence[str], fixed: Collection[str]
) -> dict[str, Range]:
    """From names of spaces, and `KEY=LOW:HIGH`, `KEY=log:LOW:HIGH` or `KEY=A,B,C`.

    A space leaves out the settings that are `fixed`. A key that repeats gathers its choices.
    """
    spaces, fields = (
        {DEFAULT_SPACE: trainable.searched, **trainable.spaces},
        trainable.Settings.fields(),
    )
    ranges: dict[str, Range] = {}
    texts: dict[str, list[str]] = {}
    for word in words or [DEFAULT_SPACE]:
        key, equals, text = (part.strip() for part in word.partition("="))
        if equals:
            texts.setdefault(key.replace("-", "_"), []).append(text)
        elif key in spaces:
            free = (name for name in spaces[key] if name not in fixed)
            ranges |= {name: FloatDistribution(0, trainable.searched[name]) for name in free}
        else:
            raise SettingsError(f"{unknown_name('space', key, spaces)} (or KEY=LOW:HIGH)")
    for key, parts in texts.items():
        if key not in fields:
            raise unknown_name("setting", key, fields)
        if key in _NEVER_SEARCHED:
            raise SettingsError(f"{key} cannot be searched: its trials could not be compared")
        if key in fixed:
            raise SettingsError(f"{key} cannot be searched: it is set, or follows from the start")
        ranges[key] = _range(key, ",".join(parts), fields[key])
    if not ranges:
        raise SettingsError("every loss weight is set, so nothing is left to search: use train")
    return ranges


def _range(key: str, text: str, field: FieldInfo) -> Range:
    finite = pydantic.ConfigDict(allow_inf_nan=False)
    value_of = pydantic.TypeAdapter(field.rebuild_annotation(), config=finite).validate_python
    try:
        if ":" not in text:
            choices = list(dict.fromkeys(value_of(word.strip()) for word in text.split(",")))
            if len(choices) > 1:
                return CategoricalDistribution(choices)
        elif field.annotation in (int, float):
            is_log = text.startswith("log:")
            low, high = map(value_of, text.removeprefix("log:").split(":"))
            if low < high:
                kind = IntDistribution if field.annotation is int else FloatDistribution
                return kind(low, high, log=is_log)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"--search {key}: {problem['input']!r}: {problem['msg']}") from None
    except ValueError:
        pass
    raise SettingsError(
        f"--search {key}={text}: expected LOW:HIGH, log:LOW:HIGH above 0, or choices such as A,B"
    )


def _ends(each: Range) -> Sequence[Any]:
    return each.choices if isinstance(each, CategoricalDistribution) else (each.low, each.high)
