"""How an option looks on the command line, and the forms that its value may take."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


@dataclass(frozen=True)
class Flag:
    """Gives a config key a flag of the same name. Without a `metavar` it is a switch."""

    help: str
    metavar: str | None = None
    repeats: str | None = None
    """For a flag that may repeat: what its words become, as named in `jobs.words`."""


def listed(value: Any) -> Any:
    """One word, or a table of `role = "pattern"`, where flags would repeat."""
    if isinstance(value, Mapping):
        return [f"{key}={each}" for key, entry in value.items() for each in listed(entry)]
    return value if isinstance(value, list | tuple) else [value]


def by_role(value: Any) -> Any:
    """A value that names no role stands under the role ""."""
    return value if isinstance(value, Mapping) else {"": value}


def path_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, PurePath) else value


def _comma_separated(value: Any) -> Any:
    return [
        str(word).strip()
        for word in (value.split(",") if isinstance(value, str) else listed(value))
    ]


CommaSeparated = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Words = Annotated[tuple[str, ...], BeforeValidator(listed)]
Location = Annotated[str, Field(min_length=1), BeforeValidator(path_as_text)]
