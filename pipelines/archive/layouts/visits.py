"""Sorting the products of two satellites by place, so that only those of one place pair by date."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

Footprints = Callable[[Sequence[str]], Mapping[str, Any]]
"""Gives the shapely geometry of each of these files, where it has one."""

MOST_DAYS_APART = 16
"""By default. That is one cycle of the slowest satellites: beyond it, the ground has changed."""
_SAME_PLACE = 0.8  # The share of their union that two footprints have in common.
_SHARE_OF_BEST = 0.5
_LEAST_SHARE_ADDED = 0.01
_ONE_PASS = timedelta(minutes=10)


class Visit(NamedTuple):
    time: datetime
    footprint: Any
    """None where it is not known, and may be anywhere."""
    product: Any
    slices: tuple[Any, ...] = ()
    """The products of the same pass that cover more of the place."""


def within(seconds: float) -> str:
    return (
        f"within {seconds / 86_400:.3g} days" if seconds >= 2 * 86_400 else f"within {seconds:g} s"
    )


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
        yield [*_covering_well(near, ground), *unplaced], place


def _places(visits: Sequence[Visit]) -> list[list[Visit]]:
    from shapely import STRtree

    tree, places = STRtree([visit.footprint for visit in visits]), defaultdict(list)
    seen: set[int] = set()
    for first, ground in enumerate(visit.footprint for visit in visits):
        for number in () if first in seen else sorted(set(tree.query(ground)) - seen):
            other = visits[number].footprint
            if (ground & other).area >= _SAME_PLACE * (ground | other).area:
                places[first].append(visits[number])
                seen.add(number)
    return list(places.values())


def _covering_well(visits: Sequence[Visit], ground: Any) -> Iterator[Visit]:
    """The largest slice of each pass, but for the passes that only graze the place."""
    passes: list[list[Visit]] = []
    for visit in sorted(visits, key=lambda visit: visit.time):
        if not passes or visit.time - passes[-1][0].time >= _ONE_PASS:
            passes.append([])
        passes[-1].append(visit)
    joined = [_joined(each, ground) for each in passes]
    least = _SHARE_OF_BEST * max((area for _, area in joined), default=0)
    for leaders, area in joined:
        yield from leaders if area >= least > 0 else ()


def _joined(one_pass: Sequence[Visit], ground: Any) -> tuple[list[Visit], float]:
    """The copies of its largest slice, with the others that add to it, and the area of all."""
    largest, *others = sorted(one_pass, key=lambda visit: -(visit.footprint & ground).area)
    left, slices = ground - largest.footprint, []
    for visit in others:
        share = (visit.footprint & left).area / ground.area
        if visit.time != largest.time and share > _LEAST_SHARE_ADDED:
            left -= visit.footprint
            slices.append(visit.product)
    copies = [visit for visit in one_pass if visit.time == largest.time]
    return [visit._replace(slices=tuple(slices)) for visit in copies], ground.area - left.area
