"""From the words of a flag that may repeat, to the value that a config file would give."""

from collections.abc import Callable, Sequence
from typing import Any

from fusion.errors import SettingsError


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


def as_role_lists(assignments: Sequence[str], flag: str) -> dict[str, list[str]]:
    """As `as_table`, but a role may be given several values."""
    lists: dict[str, list[str]] = {}
    for assignment in assignments:
        [(role, value)] = as_table([assignment], flag).items()
        lists.setdefault(role, []).append(value)
    return lists


def as_ranges(assignments: Sequence[str], flag: str) -> dict[str, tuple[float, float]]:
    ranges = {}
    for role, bounds in as_table(assignments, flag).items():
        try:
            low, high = map(float, bounds.replace(",", ":").split(":"))
        except ValueError:
            raise SettingsError(f"{flag} {role}={bounds}: expected ROLE=LOW:HIGH") from None
        ranges[role] = low, high
    return ranges


READERS: dict[str, Callable[[Sequence[str], str], Any]] = {
    "list": as_list,
    "table": as_table,
    "by role": as_role_table,
    "lists by role": as_role_lists,
    "ranges": as_ranges,
}
