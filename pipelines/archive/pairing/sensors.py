"""Pair the images of different sensors: those whose paths are equal but for their role words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from pipelines.archive.pairing.bands import BandRequest
from pipelines.archive.pairing.bandsets import gather_bands, may_hold_bands
from pipelines.archive.pairing.dji_shots import SHOT, restamp
from pipelines.archive.pairing.draft import Draft
from pipelines.archive.pairing.matching import Candidate, Matcher, no_partner
from pipelines.archive.pairing.names import fold, mask_hashes, without_extension
from pipelines.archive.pairing.products import product_of
from pipelines.archive.pairing.readings import Reader, Reading, shaper
from pipelines.archive.pairing.stamps import SECOND, nearest_pairs, stamps_in, usual_tolerance

# A reading, and all the keys of the shape that it was made for.
Offer = tuple[Reading, list[str]]
# Role -> time -> the files that were taken then, all of whose names are otherwise equal.
Stream = dict[str, dict[int, list[Candidate]]]

_FEWEST_STAMP_DIGITS = 8


def pair_sensors(
    images: Iterable[str],
    roles: Sequence[str],
    bands: BandRequest,
    time_tolerance: float | None,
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

    shots = (keys for shape, keys in families.items() if SHOT.search(shape))
    _pair_equal_names(offers, restamp(chain.from_iterable(shots)), matcher)
    _pair_nearest_times(offers, time_tolerance, matcher)

    for shape, keys in families.items():
        if lone := [key for key in keys if key not in draft.paired]:
            matcher.leave_out(lone, _why_alone(shape, reader, roles))
    matcher.explain_band_sets()


def _group_by_shape(images: Iterable[str], roles: Sequence[str]) -> dict[str, list[str]]:
    shape_of = shaper(roles)
    families: dict[str, list[str]] = defaultdict(list)
    for key in images:
        shape = shape_of(without_extension(key))
        families[shape if shape in families else mask_hashes(shape)].append(key)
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
        candidates: dict[str, tuple[Candidate, ...]] = {}
        for reading, keys in offers[name_shape]:
            for key in keys:
                if key not in used:
                    name = fold(reading.name(respelled.get(key, key)))
                    candidates[name] = (*candidates.get(name, ()), (reading, key))
        while candidates:
            matcher.settle(candidates.popitem()[1], named_by=0)


def _pair_nearest_times(
    offers: dict[str, list[Offer]], tolerance: float | None, matcher: Matcher
) -> None:
    stamped = [
        offer
        for name_shape, same_shape in offers.items()
        if name_shape.rpartition("/")[2].count("0") >= _FEWEST_STAMP_DIGITS
        for offer in same_shape
    ]
    waiting = {reading.role for reading, keys in stamped if not matcher.used.issuperset(keys)}
    if len(matcher.roles) != 2 or len(waiting) != 2:
        return

    # Files that are already paired stay in their streams, since they show the frame rate.
    streams: dict[str, Stream] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for reading, keys in stamped:
        for key in keys:
            if product_of(key) and not matcher.is_visit(key):
                continue  # The dates in a product's name identify it.
            name = reading.name(key)
            if stamps := list(stamps_in(name, name.rfind("/") + 1)):
                time, start, end = stamps[-1]
                stream = fold(f"{name[:start]}\0{name[end:]}")
                streams[stream][reading.role][time].append((reading, key))
    for stream in _longest_first(streams):
        if len(streams[stream]) == 2:
            _pair_stream(streams[stream], tolerance, matcher)


def _pair_stream(stream: Stream, seconds: float | None, matcher: Matcher) -> None:
    first, second = (stream[role] for role in matcher.roles)
    keys = [key for found in chain(first.values(), second.values()) for _, key in found]
    if seconds is not None:
        tolerance = seconds * SECOND
    elif all(map(matcher.is_visit, keys)):
        tolerance = math.inf
    else:
        tolerance = usual_tolerance(first, second)

    free = [
        [time for time, found in side.items() if matcher.used.isdisjoint(key for _, key in found)]
        for side in (first, second)
    ]
    for of_first, of_second in nearest_pairs(free[0], free[1], tolerance):
        matcher.settle(first[of_first] + second[of_second], named_by=1)

    within = "" if math.isinf(tolerance) else f" within {tolerance / SECOND:.3g} s"
    for side, other in zip((first, second), reversed(matcher.roles), strict=True):
        lone = [key for found in side.values() for _, key in found]
        matcher.leave_out(lone, f"no {other} image is left{within} to pair with it by time")


def _why_alone(shape: str, reader: Reader, roles: Sequence[str]) -> str:
    if role := reader.outranked_role(shape):
        return f"the folder that says only {role} is used instead: choose this one with --source"
    if not (readings := list(reader.readings(shape))):
        return f"its path does not say {' or '.join(roles)}: describe the layout with --source"
    return no_partner(min(readings, key=lambda reading: reading.rank).role, roles)
