"""Choosing what to validate on. Pictures of one clip or camera are alike, so they stay together."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import TypeVar

from fusion.errors import SettingsError

Item = TypeVar("Item")

_ITEMS_PER_HELD_OUT = 5


def require_enough(groups: Sequence[Sequence[object]], place: str, *, fine_tunes: bool) -> None:
    if (count := sum(map(len, groups))) < _ITEMS_PER_HELD_OUT:
        raise SettingsError(
            f"{place} has {count} scene(s), too few to hold some "
            f"out for validation: training needs at least {_ITEMS_PER_HELD_OUT}"
        )
    if len(groups) < 2 and not fine_tunes:
        raise SettingsError(
            f"{place} is all one clip or camera, and validation holds out whole ones: "
            "training needs at least 2, or a model to fine-tune (--set start=WEIGHTS)"
        )


def last_fifth_first(group: Sequence[Item]) -> list[list[Item]]:
    """As two groups, so that its end can be held out where the others are too few."""
    cut = len(group) - len(group) // _ITEMS_PER_HELD_OUT
    return [list(part) for part in (group[cut:], group[:cut]) if part]


def hold_out(groups: Sequence[Sequence[Item]], most: int) -> tuple[list[Item], list[Item], int]:
    """What to train on, the first groups, and how many of their items to validate on.

    Of a single group, the last fifth is held out.
    """
    items, sizes = list(chain.from_iterable(groups)), list(accumulate(map(len, groups)))
    fifth = len(items) // _ITEMS_PER_HELD_OUT
    wanted = min(most, fifth)
    if len(groups) == 1:
        return items[:-fifth], items[-fifth:], wanted
    end = sizes[min(bisect_left(sizes, wanted), len(groups) - 2)]
    return items[end:], items[:end], wanted
