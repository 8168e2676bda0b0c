"""How an option looks on the command line, and the forms that its value may take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fusion.errors import SettingsError


@dataclass(frozen=True)
class Flag:
    """Gives a config key a flag of the same name. Without a `metavar` it is a switch."""

    help: str
    metavar: str | None = None
    repeats: Callable[[Sequence[str], str], Any] | None = None
    """For a flag that may repeat: from its words and its name, to the key's value."""


def as_list(words: Sequence[str], flag: str) -> list[str]:
    return list(words)


def as_table(assignments: Sequence[str], flag: str) -> dict[str, str]:
    table = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"{flag} {assignment}: expected a name, '=' and a value")
        table[key.strip().replace("-", "_")] = value.strip()
    return table


def as_role_table(assignments: Sequence[str], flag: str) -> dict[str, str]:
    """As `as_table`, but the role may be left out."""
    parts = (assignment.rpartition("=") for assignment in assignments)
    return {role.strip(): value for role, _, value in parts}


def as_ranges(assignments: Sequence[str], flag: str) -> dict[str, tuple[float, float]]:
    ranges = {}
    for role, bounds in as_table(assignments, flag).items():
        try:
            low, high = map(float, bounds.replace(",", ":").split(":"))
        except ValueError:
            raise SettingsError(f"{flag} {role}={bounds}: expected ROLE=LOW:HIGH") from None
        ranges[role] = low, high
    return ranges


def listed(value: Any) -> Any:
    """One word, or a table of `role = "pattern"`, where flags would repeat."""
    if isinstance(value, Mapping):
        return [f"{key}={each}" for key, entry in value.items() for each in listed(entry)]
    return value if isinstance(value, list | tuple) else [value]


def by_role(value: Any) -> Any:
    """A value that names no role stands under the role ""."""
    return value if isinstance(value, Mapping) else {"": value}


def _comma_separated(value: Any) -> Any:
    return [
        str(word).strip()
        for word in (value.split(",") if isinstance(value, str) else listed(value))
    ]


CommaSeparated = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Words = Annotated[tuple[str, ...], BeforeValidator(listed)]
Location = Annotated[str, Field(min_length=1)]
