"""From the words of a flag that may repeat, to the value that a config file would give."""

from collections.abc import Callable, Sequence
from typing import Any

from fusion.errors import SettingsError
from jobs.output import complain


def as_list(words: Sequence[str], flag: str) -> list[str]:
    return list(words)


def as_table(assignments: Sequence[str], flag: str) -> dict[str, Any]:
    """Of a name that is given twice the last value holds. But several `weights` are a list."""
    table: dict[str, Any] = {}
    for key, values in as_role_lists(assignments, flag).items():
        distinct = list(dict.fromkeys(values))
        table[key] = distinct if key == "weights" and distinct[1:] else values[-1]
        if distinct[1:] and key != "weights":
            complain(f"{flag} {key} is given more than once, and the last holds", "warning")
    return table


def as_role_table(assignments: Sequence[str], flag: str) -> dict[str, str]:
    """As `as_table`, but the role may be left out."""
    parts = (assignment.rpartition("=") for assignment in assignments)
    return {role.strip(): value for role, _, value in parts}


def as_role_lists(assignments: Sequence[str], flag: str) -> dict[str, list[str]]:
    """By each name, all the values that it is given."""
    lists: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"{flag} {assignment}: expected a name, '=' and a value")
        lists.setdefault(key.strip().replace("-", "_"), []).append(value.strip())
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
