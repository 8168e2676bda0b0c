"""Pair in Arrow columns the files about which `pair_by_layout` would have nothing to decide.

Millions of names have a few shapes. Where two shapes offer a name and no other shape competes for
it, their files pair exactly when their names are equal. Such pairs can be left out of a listing,
and all the other files still pair as they would have.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.layouts.bandsets import may_hold_bands
from pipelines.archive.layouts.dji_shots import SHOT
from pipelines.archive.layouts.previews import may_be_preview
from pipelines.archive.layouts.readings import Reader, Reading, shaper
from pipelines.archive.layouts.sensors import may_be_stamped
from pipelines.archive.names.images import is_source
from pipelines.archive.names.words import (
    DIGITS_TO_ZERO,
    fold,
    is_safe,
    mask_hashes,
    shape_of,
    without_extension,
)
from pipelines.formats.kinds import kind_of, suffix_of

PAIRS = pa.schema(
    {"name": pa.string(), "folder": pa.string(), "first": pa.int64(), "second": pa.int64()}
)
"""A scene's name and that name's folder, and the places of its two files among the keys."""
_MOST_SHAPES = 20_000
_KEYS_AT_ONCE = 2**16
_NOT_OF_A_STREAM = re.compile(r"[\W\d_tz]")

Places = npt.NDArray[np.int64]
Offer = tuple[Reading, str]


def plain_pairs(
    keys: pa.ChunkedArray, roles: Sequence[str], names_others: Callable[[str], bool]
) -> pa.Table:
    """None at all, if some file may have a bearing on others, as one that `names_others` has."""
    is_simple = len(roles) == 2 and shaper(roles) is shape_of
    members = _by_shape(keys) if is_simple else {}
    if any(names_others(shape) or _is_special(shape) for shape in members):
        members = {}
    images = [shape for shape in members if is_source(shape)]
    tables = [_joined(keys, offers, members) for offers in _uncontested(images, roles)]
    return pa.concat_tables([PAIRS.empty_table(), *tables])


def _by_shape(keys: pa.ChunkedArray) -> dict[str, Places]:
    numbers: dict[str, int] = {}
    codes = np.empty(len(keys), np.int16)
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        part = pa.concat_arrays(keys.slice(start, _KEYS_AT_ONCE).chunks)
        *heads, text = part.buffers()
        zeroed = pa.py_buffer(text.to_pybytes().translate(DIGITS_TO_ZERO))
        shapes = pa.Array.from_buffers(part.type, len(part), [*heads, zeroed]).dictionary_encode()
        own = [numbers.setdefault(shape, len(numbers)) for shape in shapes.dictionary.to_pylist()]
        if len(numbers) > _MOST_SHAPES:
            return {}
        codes[start : start + len(part)] = np.take(own, shapes.indices)
    places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    return dict(zip(numbers, places, strict=False))


def _is_special(shape: str) -> bool:
    if "0" in suffix_of(shape):  # Its shape does not tell what it is.
        return True
    stem = without_extension(shape)
    return is_source(shape) and bool(
        kind_of(shape).media != "stills"
        or may_be_preview(shape)
        or may_hold_bands(mask_hashes(stem))
        or SHOT.search(stem)
    )


def _uncontested(shapes: Sequence[str], roles: Sequence[str]) -> Iterator[list[Offer]]:
    """An offer for each role, wherever those are all that their shapes and their name have."""
    paths = {shape: mask_hashes(without_extension(shape)) for shape in shapes}
    reader, offers = Reader(paths.values(), roles), defaultdict(list)
    for shape, path in paths.items():
        for reading in reader.readings(path):
            offers[fold(reading.name(path))].append((reading, shape))
    whole = {name: own for name, own in offers.items() if len({r.role for r, _ in own}) > 1}
    uses = Counter(shape for own in whole.values() for _, shape in own)
    streams = Counter(_NOT_OF_A_STREAM.sub("", name) for name in offers if may_be_stamped(name))
    for name, own in whole.items():
        is_alone = not may_be_stamped(name) or streams[_NOT_OF_A_STREAM.sub("", name)] == 1
        if is_alone and is_safe(name) and [uses[shape] for _, shape in own] == [1, 1]:
            yield sorted(own, key=lambda offer: roles.index(offer[0].role))


def _joined(keys: pa.ChunkedArray, offers: list[Offer], members: Mapping[str, Places]) -> pa.Table:
    """Less the first pair, which stays to show how the archive is laid out."""
    (reading, shape), (other_reading, other_shape) = offers
    name, own, others = _name_of(shape, reading), members[shape], members[other_shape]
    names, other_names = _names(keys, own, reading), _names(keys, others, other_reading)
    partners = pc.index_in(pc.ascii_lower(names), pc.ascii_lower(other_names))
    folder = partial(pc.utf8_slice_codeunits, start=0, stop=max(name.rfind("/"), 0))
    pairs = pa.table([names, folder(names), own, pc.take(others, partners)], schema=PAIRS)
    if partners.null_count:
        pairs = pairs.filter(partners.is_valid())
    if may_be_stamped(name) and len(pairs) < max(len(own), len(others)):
        # Files without a partner are paired by time, within the frame rate of their folder.
        lone = names.filter(partners.is_null())
        other_lone = other_names.filter(~np.isin(others, pairs["second"]))
        needed = pc.utf8_lower(folder(pa.chunked_array(lone.chunks + other_lone.chunks, lone.type)))
        pairs = pairs.filter(pc.invert(pc.is_in(pc.utf8_lower(pairs["folder"]), needed)))
    return pairs[1:]


def _name_of(shape: str, reading: Reading) -> str:
    return reading.name(mask_hashes(without_extension(shape)))


def _names(keys: pa.ChunkedArray, places: Places, reading: Reading) -> pa.ChunkedArray:
    names = []
    for start in range(0, len(places), _KEYS_AT_ONCE):
        own = keys.take(places[start : start + _KEYS_AT_ONCE])
        pieces = (pc.utf8_slice_codeunits(own, kept.start, kept.stop) for kept in reading.kept)
        names += pc.binary_join_element_wise(*pieces, "").chunks
    return pa.chunked_array(names, pa.string())
