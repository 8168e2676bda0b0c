"""The options that a result is made with, and which of them the user chose."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic_core import to_json

from fusion._support.urls import without_secrets

STILLS, PRODUCTS, CLIPS = SCOPES = "stills", "products", "clips"
"""The kinds of scene that use different options. Products are the stills of satellites."""


class Affects:
    """Puts an option in the fingerprints of these kinds of scene; by default, of all."""

    def __init__(self, *scopes: str) -> None:
        self.scopes = scopes or SCOPES


@dataclass(frozen=True, eq=False)
class Choices:
    """By the options' names; a method's settings are `set.NAME`. Values are as JSON has them."""

    scope: str
    given: Mapping[str, Any]
    defaults: Mapping[str, Any]

    @classmethod
    def of(cls, scope: str, values: Mapping[str, Any], given: Collection[str]) -> Self:
        defaults = json.loads(without_secrets(to_json(values, inf_nan_mode="strings").decode()))
        return cls(scope, {name: defaults.pop(name) for name in values if name in given}, defaults)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    @cached_property
    def json(self) -> str:
        return json.dumps({"scope": self.scope, "given": self.given, "defaults": self.defaults})

    @cached_property
    def values(self) -> dict[str, Any]:
        return {**self.defaults, **self.given}

    def changed_since(self, then: "Choices") -> set[str]:
        """The options that have another value by the user's doing, and not by a release's."""
        chosen = self.values.keys() & {*self.given, *then.given}
        return {name for name in chosen if self.values[name] != then.values.get(name)}
