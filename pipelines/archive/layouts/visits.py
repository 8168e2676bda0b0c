"""Sorting the products of two satellites by place, so that only those of one place pair by date."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

Footprints = Callable[[Sequence[str]], Mapping[str, Any]]
"""Gives the shapely geometry of each of these files, where it has one."""

_SAME_PLACE = 0.8  # The share of their union that two footprints have in common.
_SHARE_OF_BEST = 0.5
_ONE_PASS = timedelta(minutes=10)


class Visit(NamedTuple):
    time: datetime
    footprint: Any
    """None where it is not known, and may be anywhere."""
    product: Any


def no_footprints(keys: Sequence[str]) -> Mapping[str, Any]:
    return {}


def by_place(
    covering: Sequence[Visit], covered: Sequence[Visit]
) -> Iterator[tuple[list[Visit], list[Visit]]]:
    """For each place that `covered` shows: the visits that cover it, and its own.

    One radar swath may cover many optical tiles, and is offered to each.
    """
    unplaced = [visit for visit in covering if visit.footprint is None]
    if anywhere := [visit for visit in covered if visit.footprint is None]:
        yield list(covering), anywhere
    if not (placed := [visit for visit in covered if visit.footprint is not None]):
        return
    from shapely import STRtree

    swaths = STRtree([visit.footprint for visit in covering])
    for place in _places(placed):
        ground = place[0].footprint
        near = [covering[number] for number in sorted(swaths.query(ground))]
        shares = [(visit, (visit.footprint & ground).area) for visit in near]
        yield [*_covering_well(shares), *unplaced], place


def _places(visits: Sequence[Visit]) -> list[list[Visit]]:
    from shapely import STRtree

    tree, places = STRtree([visit.footprint for visit in visits]), defaultdict(list)
    seen: set[int] = set()
    for first, (_, ground, _) in enumerate(visits):
        for number in () if first in seen else sorted(set(tree.query(ground)) - seen):
            other = visits[number].footprint
            if (ground & other).area >= _SAME_PLACE * (ground | other).area:
                places[first].append(visits[number])
                seen.add(number)
    return list(places.values())


def _covering_well(shares: list[tuple[Visit, float]]) -> Iterator[Visit]:
    """Neither those that only graze the place, nor the lesser slices of one pass over it."""
    least = _SHARE_OF_BEST * max((share for _, share in shares), default=0)
    good = sorted((each for each in shares if each[1] >= least > 0), key=lambda each: each[0].time)
    for number, (visit, share) in enumerate(good):
        neighbours = good[max(number - 2, 0) : number + 3]
        if not any(
            timedelta() < abs(other.time - visit.time) < _ONE_PASS and larger > 1.01 * share
            for other, larger in neighbours
        ):
            yield visit
