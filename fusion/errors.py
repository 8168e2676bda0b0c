"""Errors that a user can act on, each named for what has to change."""

from collections.abc import Iterable
from difflib import get_close_matches

from fusion._support.urls import without_secrets


class NightfuseError(Exception):
    """The root of every error whose message is meant for the user."""

    def __init__(self, *message: object) -> None:
        super().__init__(*(without_secrets(m) if isinstance(m, str) else m for m in message))


class SettingsError(NightfuseError, ValueError):
    """An option, a setting, or a file that holds them, is wrong."""


class InputError(NightfuseError, ValueError):
    """A scene's own data cannot be fused, so trying again will not help."""


class FusionWarning(UserWarning):
    """A result was made, on an assumption that the user should know of."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> SettingsError:
    """Build the error for a mistyped name, with the nearest match or else all the choices."""
    choices = list(known)
    if nearest := get_close_matches(name, choices, n=1):
        return SettingsError(f"unknown {kind} {name!r}: did you mean {nearest[0]!r}?")
    return SettingsError(f"unknown {kind} {name!r}: the choices are {', '.join(choices) or 'none'}")
