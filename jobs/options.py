"""Giving a subcommand the flags that its config declares."""

import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from pydantic.fields import FieldInfo
from typer import Argument, Option

from jobs.words import READERS
from pipelines.config.flags import Flag
from pipelines.config.loading import Config

Flags = dict[str, Any]
"""What the command line gave, as a config file would have it."""
ConfigFile = Annotated[
    str | None, Option("--config", metavar="FILE", help="TOML with any of these; flags win.")
]
Command = Callable[..., Any]
_CONFIG_VARIABLE, _CONFIG_FILE = "NIGHTFUSE_CONFIG", "nightfuse.toml"


def usual_config() -> str | None:
    """The config file of a command that is given no locations."""
    local = _CONFIG_FILE if Path(_CONFIG_FILE).exists() else None
    return os.environ.get(_CONFIG_VARIABLE) or local


def takes(
    kind: type[Config],
    arguments: Sequence[str] = ("input", "output"),
    without: Collection[str] = (),
) -> Callable[[Command], Command]:
    """The command's first parameter gets the `Flags`. Its others are typer's, as usual."""
    declared = {name: (field, flag) for name, field, flag in _flags(kind) if name not in without}
    names = dict.fromkeys([*arguments, *declared])
    shared = [_parameter(name, *declared[name], is_argument=name in arguments) for name in names]

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command).parameters.values()

        @wraps(command, assigned=("__name__", "__doc__"))
        def with_flags(**given: Any) -> Any:
            return command(as_config_keys(kind, given), *(given[each.name] for each in own))

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared, *own)]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return with_flags

    return decorate


def as_config_keys(kind: type[Config], given: Mapping[str, Any]) -> Flags:
    return {
        name: READERS[flag.repeats](value, _spelling(name, field)) if flag.repeats else value
        for name, field, flag in _flags(kind)
        if (value := given.get(name)) not in (None, False)
    }


def _flags(kind: type[Config]) -> Iterator[tuple[str, FieldInfo, Flag]]:
    for name, field in kind.model_fields.items():
        yield from ((name, field, flag) for flag in field.metadata if isinstance(flag, Flag))


def _spelling(name: str, field: FieldInfo) -> str:
    first, *_ = getattr(field.validation_alias, "choices", [name])
    return f"--{first.replace('_', '-')}"


def _parameter(name: str, field: FieldInfo, flag: Flag, *, is_argument: bool) -> inspect.Parameter:
    """Values stay text, which the config checks as it does a file's."""
    has_default = type(field.default) in (str, int, float)
    text = f"{flag.help} [default: {field.default}]" if has_default else flag.help
    if is_argument:
        shown = Argument(metavar=flag.metavar, help=text)
    else:
        shown = Option(_spelling(name, field), metavar=flag.metavar, help=text)
    kind = list[str] | None if flag.repeats else str | None if flag.metavar else bool
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if flag.metavar else False,
        annotation=Annotated[kind, shown],
    )
