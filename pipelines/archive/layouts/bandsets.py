"""Gather the band files of one image, so that they can be paired as if they were one file.

`x_red.tif`, `x_green.tif` and `x_blue.tif` are offered under the path `x_multispectral`, which
then meets `x_pan.tif` by the same rules as any other name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipelines.archive.draft import Draft
from pipelines.archive.layouts.bands import (
    BandRequest,
    BandRequests,
    Choice,
    band_name,
    choose_bands,
    find_band,
    in_band_order,
)
from pipelines.archive.layouts.products import (
    PRODUCT_SHAPE,
    RGB,
    SENTINEL_1,
    SENTINEL_2,
    Product,
    is_extra,
    product_of,
    product_start,
    sensor_of,
)
from pipelines.archive.names.stamps import stamps_in
from pipelines.archive.names.vocabulary import POLARISATIONS
from pipelines.archive.names.words import without_extension

# Sentinel-2 Level-2A repeats its bands at several pixel sizes; Sentinel-1 numbers its files.
_PIXEL_SIZE_FOLDER = re.compile(r"(?<![^/])R[126]0m/")
_PIXEL_SIZE = re.compile(r"(?<![^/])R([126]0)m/|_([126]0)m\.")
_FILE_NUMBER = re.compile(r"-00\d$")
_SAYS_SENTINEL_2 = re.compile(r"(?<![a-z0-9])s(?:entinel[_-]?)?2[a-d]?(?![a-z0-9])", re.IGNORECASE)

Files = dict[str, list[str]]


class BandSet(NamedTuple):
    """The files that could fill one role of a scene.

    Attributes:
        path: What they would be called as one file, without an extension.
        is_visit: The path is a place and a date, and a partner may be any time away.
        is_hopeless: No product of this kind can fill the role.
    """

    path: str
    role: str
    choice: Choice
    is_visit: bool = False
    is_hopeless: bool = False


class _Image(NamedTuple):
    """What the band files of one image share: their path before and after the band."""

    head: str
    tail: str


def may_hold_bands(shape: str) -> bool:
    """A quick test that spares ordinary photographs the reading of each name."""
    return bool(find_band(shape) or PRODUCT_SHAPE.search(shape))


def gather_bands(
    keys: Iterable[str], roles: Sequence[str], requests: BandRequests, draft: Draft
) -> tuple[list[BandSet], set[str]]:
    """Return the band sets among `keys`, and the keys that cannot be a source on their own.

    A known product's files are bands for certain. Elsewhere `B2` may be just a name, so those
    files may still be paired one by one.
    """
    band_sets: list[BandSet] = []
    taken = set()
    images: dict[tuple[_Image, bool], Files] = defaultdict(lambda: defaultdict(list))
    for key in keys:
        product = product_of(key)
        path = without_extension(_PIXEL_SIZE_FOLDER.sub("", key))
        if product and is_extra(key):
            draft.ignore(key)
            taken.add(key)
        elif word := find_band(path):
            tail = path[word.end() :]
            tail = _FILE_NUMBER.sub("", tail) if product is SENTINEL_1 else tail
            image = _Image(path[: word.start()], tail)
            images[image, product is not None][band_name(word["band"])].append(key)
            if product:
                taken.add(key)
        elif product and "sar" in roles:
            role = "sar" if product is SENTINEL_1 else "optical"
            band_sets += _as_visit(BandSet(path, role, Choice((key,))), key)

    for (image, _), files in images.items():
        request = requests.of(sensor_of(next(iter(files.values()))[0]))
        band_sets += _band_sets(image, files, roles, request, draft)
    return band_sets, taken


def _band_sets(
    image: _Image, files: Files, roles: Sequence[str], request: BandRequest, draft: Draft
) -> Iterator[BandSet]:
    keys = sorted(key for same_band in files.values() for key in same_band)
    known = product_of(keys[0])
    product = known or _guess_product(image, files, roles, request)
    best = {band: finest(same_band) for band, same_band in files.items()}
    choices = {
        role: choice for role in roles if (choice := choose_for_role(role, product, best, request))
    }
    used = {key for choice in choices.values() for key in choice.keys}
    if used or (known and not choices):
        for key in set(keys) - used:
            draft.ignore(key)
    for role, choice in choices.items():
        band_set = BandSet(
            f"{image.head}{role}{image.tail}",
            role,
            choice if used else choice._replace(keys=tuple(keys)),
            is_hopeless=role in product.lacks and role not in request,
        )
        if "sar" in roles:
            yield from _as_visit(band_set, keys[0])
        yield band_set


def _guess_product(
    image: _Image, files: Files, roles: Sequence[str], request: BandRequest
) -> Product:
    """Tell what the bands of an unknown sensor are good for. One alone may be just a name."""
    if "B8A" in files or ("optical" in roles and _SAYS_SENTINEL_2.search(image.head)):
        return SENTINEL_2
    spoken_for = {*POLARISATIONS, *request.get("pan", ())}
    spectral = tuple(in_band_order(files.keys() - spoken_for))
    takes: dict[str, tuple[str, ...]] = {}
    if len(spectral) > 1:
        takes["multispectral"] = spectral
        takes["optical"] = RGB if files.keys() >= set(RGB) else spectral
    if not files.keys().isdisjoint(POLARISATIONS):
        takes["sar"] = POLARISATIONS
    return Product(takes=takes)


def choose_for_role(
    role: str, product: Product, files: Mapping[str, Sequence[str]], request: BandRequest
) -> Choice | None:
    """The files for `role`, or None if this image has nothing to do with that role."""
    named = request.get(role) or product.needs.get(role, ())
    wanted = [product.colours.get(band, band) for band in named]
    if role not in {*product.needs, *product.takes} and files.keys().isdisjoint(wanted):
        return None
    if role in product.lacks and role not in request:
        return Choice((), product.lacks[role])
    wanted = wanted or [band for band in product.takes[role] if band in files]
    return choose_bands(role, wanted or product.takes[role], files)


def finest(same_band: Sequence[str]) -> list[str]:
    def pixel_size(key: str) -> int:
        found = _PIXEL_SIZE.search(key)
        return int(found[1] or found[2]) if found else 0

    least = min(map(pixel_size, same_band))
    return [key for key in same_band if pixel_size(key) == least]


def _as_visit(band_set: BandSet, key: str) -> Iterator[BandSet]:
    """Offer a product under its place and date, since two satellites share no more than that."""
    start = product_start(key)
    if start is None:
        start = _dated_folder_start(key)
    if start is not None and (stamp := next(stamps_in(key, start), None)):
        path = f"{key[:start]}{key[stamp.start : stamp.end]}_{band_set.role}"
        yield band_set._replace(path=path, is_visit=True)


def _dated_folder_start(key: str) -> int | None:
    """Where the folder of `key` begins, if its whole name is a date."""
    folder = key.rpartition("/")[0]
    start = folder.rfind("/") + 1
    spans = ((stamp.start, stamp.end) for stamp in stamps_in(folder, start))
    return start if (start, len(folder)) in spans else None
