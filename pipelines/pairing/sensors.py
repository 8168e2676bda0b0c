"""Pair the images of different sensors: those whose paths are equal but for their role words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from pipelines.pairing.names import fold, mask_hashes, shape_of, without_extension
from pipelines.pairing.readings import Reader, Reading
from pipelines.pairing.result import Draft, rivalry
from pipelines.pairing.shutters import SHOT, restamp

# A reading, and all the keys of the shape that it was made for.
Offer = tuple[Reading, list[str]]


def pair_sensors(images: Iterable[str], roles: Sequence[str], draft: Draft) -> None:
    families = _group_by_shape(images)
    shots = (keys for shape, keys in families.items() if SHOT.search(shape))
    respelled = restamp(chain.from_iterable(shots))

    reader = Reader(families, roles)
    offers: dict[str, list[Offer]] = defaultdict(list)
    for shape, keys in families.items():
        for reading in reader.readings(shape):
            offers[fold(reading.name(shape))].append((reading, keys))

    # Longest first, so that a word is cut from a name only if no partner shares it.
    for name_shape in sorted(offers, key=lambda shape: (-len(shape), shape)):
        if len({reading.role for reading, _ in offers[name_shape]}) == len(roles):
            _match(offers[name_shape], roles, respelled, draft)

    for shape, keys in families.items():
        if lone := [key for key in keys if key not in draft.paired]:
            draft.refuse(lone, _why_alone(shape, reader, roles))


def _group_by_shape(images: Iterable[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = defaultdict(list)
    for key in images:
        shape = shape_of(without_extension(key))
        families[shape if shape in families else mask_hashes(shape)].append(key)
    return families


def _match(
    offers: Sequence[Offer], roles: Sequence[str], respelled: Mapping[str, str], draft: Draft
) -> None:
    """Make a scene of each name that has one best file for every role."""
    candidates: dict[str, tuple[tuple[Reading, str], ...]] = {}
    for reading, keys in offers:
        for key in keys:
            if key not in draft.paired:
                name = fold(reading.name(respelled.get(key, key)))
                candidates[name] = (*candidates.get(name, ()), (reading, key))

    while candidates:
        _, found = candidates.popitem()
        if chosen := _choose(found, roles, draft):
            reading, key = chosen[0]
            draft.add(reading.name(key), [key for _, key in chosen])


def _choose(
    found: Sequence[tuple[Reading, str]], roles: Sequence[str], draft: Draft
) -> list[tuple[Reading, str]]:
    """Pick the best candidate for each role, or none at all."""
    by_role = {candidate[0].role: candidate for candidate in found}
    if len(by_role) < len(roles):
        return []
    if len(found) > len(roles):
        for role in roles:
            own = [(reading, key) for reading, key in found if reading.role == role]
            rank = min(reading.rank for reading, _ in own)
            best = {key: reading for reading, key in own if reading.rank == rank}
            if len(best) > 1:
                draft.refuse((key for _, key in found), rivalry(role, best))
                return []
            winner, reading = best.popitem()
            by_role[role] = reading, winner
            losers = (key for _, key in own if key != winner)
            draft.refuse(losers, f"{winner} is a closer match for {role}")
    return [by_role[role] for role in roles]


def _why_alone(shape: str, reader: Reader, roles: Sequence[str]) -> str:
    if role := reader.outranked_role(shape):
        return f"the folder that says only {role} is used instead: choose this one with --source"
    if not (readings := list(reader.readings(shape))):
        return f"its path does not say {' or '.join(roles)}: describe the layout with --source"
    role = min(readings, key=lambda reading: reading.rank).role
    missing = " and ".join(other for other in roles if other != role)
    return f"no {missing} image matches its name and folder"
