"""Pair the images of different sensors: those whose paths are equal but for their role words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, filterfalse
from typing import Any

from pipelines.archive.draft import Draft
from pipelines.archive.layouts.bands import BandRequests
from pipelines.archive.layouts.bandsets import gather_bands, in_product, may_hold_bands
from pipelines.archive.layouts.matching import Candidate, Matcher, no_partner
from pipelines.archive.layouts.readings import Reader, Reading, shaper
from pipelines.archive.layouts.shots import restamp, shot_of
from pipelines.archive.layouts.visits import MOST_DAYS_APART, Footprints, Visit, by_place, within
from pipelines.times import nearest_pairs, stamps_in, usual_tolerance
from pipelines.words import fold, mask_hashes, without_extension

# A reading, and all the keys of the shape that it was made for.
Offer = tuple[Reading, list[str]]
# Role -> time -> the files that were taken then, all of whose names are otherwise equal.
Stream = dict[str, dict[datetime, list[Candidate]]]

_FEWEST_STAMP_DIGITS = 8


def pair_sensors(
    images: Iterable[str],
    roles: Sequence[str],
    bands: BandRequests,
    time_tolerance: float | None,
    footprints: Footprints,
    draft: Draft,
) -> None:
    """Pair equal names first, and then names that differ only in a time stamp."""
    families = _group_by_shape(images, roles)
    banded = [shape for shape in families if may_hold_bands(shape)]
    band_sets, taken = gather_bands(
        chain.from_iterable(families[shape] for shape in banded), roles, bands, draft
    )
    for shape in banded:
        families[shape] = [key for key in families[shape] if key not in taken]
    matcher = Matcher(roles, band_sets, draft)
    for shape, stand_ins in _group_by_shape(matcher.band_sets, roles).items():
        families[shape] += stand_ins

    reader = Reader(families, roles)
    offers: dict[str, list[Offer]] = defaultdict(list)
    for shape, keys in families.items():
        for reading in reader.readings(shape):
            if fitting := matcher.able_to_fill(reading.role, keys):
                offers[fold(reading.name(shape))].append((reading, fitting))

    shots = (keys for shape, keys in families.items() if shot_of(shape))
    _pair_equal_names(offers, restamp(chain.from_iterable(shots)), matcher)
    _pair_nearest_times(offers, time_tolerance, footprints, matcher)

    for shape, keys in families.items():
        if lone := list(filterfalse(draft.paired.__contains__, keys)):
            matcher.leave_out(lone, _why_alone(shape, reader, roles))
    matcher.explain_band_sets()


def may_be_stamped(name_shape: str) -> bool:
    return name_shape.rpartition("/")[2].count("0") >= _FEWEST_STAMP_DIGITS


def _group_by_shape(images: Iterable[str], roles: Sequence[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = defaultdict(list)
    family_of = cache(lambda shape: families[mask_hashes(without_extension(shape))])
    keys = list(images)
    # All at once, which is far quicker.
    for key, shape in zip(keys, shaper(roles)("\0".join(keys)).split("\0"), strict=False):
        family_of(shape).append(key)
    return families


def _longest_first(names: Iterable[str]) -> list[str]:
    """In this order, a word is cut from a name only if no partner shares it."""
    return sorted(names, key=lambda name: (-len(name), name))


def _pair_equal_names(
    offers: dict[str, list[Offer]], respelled: dict[str, str], matcher: Matcher
) -> None:
    used = matcher.used
    for name_shape in _longest_first(offers):
        if len({reading.role for reading, _ in offers[name_shape]}) < len(matcher.roles):
            continue
        candidates: dict[str, list[Candidate]] = defaultdict(list)
        for reading, keys in offers[name_shape]:
            free = list(filterfalse(used.__contains__, keys))
            names = reading.names(map(respelled.get, free, free) if respelled else free)
            for key, name in zip(free, fold("\0".join(names)).split("\0"), strict=False):
                candidates[name].append((reading, key))
        while candidates:
            matcher.settle(candidates.popitem()[1], named_by=0)


def _pair_nearest_times(
    offers: dict[str, list[Offer]],
    tolerance: float | None,
    footprints: Footprints,
    matcher: Matcher,
) -> None:
    stamped = [
        offer
        for name_shape, same_shape in offers.items()
        if may_be_stamped(name_shape)
        for offer in same_shape
    ]
    waiting = {reading.role for reading, keys in stamped if not matcher.used.issuperset(keys)}
    if len(matcher.roles) != 2 or len(waiting) != 2:
        return

    # Files that are already paired stay in their streams, since they show the frame rate.
    streams: dict[str, Stream] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for reading, keys in stamped:
        for key in keys:
            if in_product(key) and not matcher.is_visit(key):
                continue  # The dates in a product's name identify it.
            name = reading.name(key)
            if stamps := list(stamps_in(name, name.rfind("/") + 1)):
                time, start, end = stamps[-1]
                stream = fold(f"{name[:start]}\0{name[end:]}")
                streams[stream][reading.role][time].append((reading, key))
    places = _places_of_visits(matcher, footprints)
    ordered = [streams[name] for name in _longest_first(streams)]
    for whole in (stream for stream in ordered if len(stream) == 2):
        _pair_stream(whole, tolerance, places, matcher)
    if len(strays := _strays(ordered, places)) == 2:
        _pair_stream(strays, tolerance, places, matcher)


def _places_of_visits(matcher: Matcher, footprints: Footprints) -> dict[str, Any]:
    visits = filter(matcher.is_visit, matcher.band_sets)
    files = {key: keys[0] for key in visits if (keys := matcher.band_sets[key].choice.keys)}
    found = footprints(list(files.values())) if files else {}
    return {key: found.get(file) for key, file in files.items()}


def _strays(streams: Sequence[Stream], places: Mapping[str, Any]) -> Stream:
    """Products in folders that hold no partner for them meet by their footprints alone."""
    strays: Stream = defaultdict(lambda: defaultdict(list))
    met = {key for stream in streams if len(stream) == 2 for key in _keys_of(stream)}
    for side in (side for stream in streams for side in stream.values()):
        for time, candidates in side.items():
            for reading, key in candidates:
                if key not in met and places.get(key) is not None:
                    strays[reading.role][time].append((reading, key))
                    met.add(key)
    return strays


def _keys_of(stream: Stream) -> list[str]:
    return [key for side in stream.values() for found in side.values() for _, key in found]


def _pair_stream(
    stream: Stream, seconds: float | None, places: Mapping[str, Any], matcher: Matcher
) -> None:
    first, second = (stream[role] for role in matcher.roles)
    if seconds is not None:
        tolerance = seconds
    elif all(map(matcher.is_visit, _keys_of(stream))):
        tolerance = MOST_DAYS_APART * 86_400
    else:
        tolerance = usual_tolerance(first, second)

    free = [
        [
            Visit(time, places.get(candidate[1]), candidate)
            for time, found in side.items()
            if matcher.used.isdisjoint(key for _, key in found)
            for candidate in sorted(found, key=lambda candidate: matcher.shown(candidate[1]))
        ]
        for side in (first, second)
    ]
    for place in by_place(free[0], free[1]):
        early, late = map(_by_time, place)
        slices = {visit.time: visit.slices for visit in place[0] if visit.slices}
        for of_first, of_second in nearest_pairs(early, late, tolerance):
            matcher.settle(early[of_first] + late[of_second], 1, slices.get(of_first, ()))

    near = within(tolerance)
    if any(visit.footprint is not None for side in free for visit in side):
        near += " that overlaps it,"
    for side, other in zip((first, second), reversed(matcher.roles), strict=True):
        lone = [key for found in side.values() for _, key in found]
        matcher.leave_out(lone, f"no {other} image is left {near} to pair with it by time")


def _by_time(visits: Iterable[Visit]) -> dict[datetime, list[Candidate]]:
    found = defaultdict(list)
    for visit in visits:
        found[visit.time].append(visit.product)
    return found


def _why_alone(shape: str, reader: Reader, roles: Sequence[str]) -> str:
    if role := reader.outranked_role(shape):
        return f"the folder that says only {role} is used instead: choose this one with --source"
    if not (readings := list(reader.readings(shape))):
        return f"its path does not say {' or '.join(roles)}: describe the layout with --source"
    return no_partner(min(readings, key=lambda reading: reading.rank).role, roles)
