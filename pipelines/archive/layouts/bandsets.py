"""Gather the band files of one image, so that they can be paired as if they were one file.

`x_red.tif`, `x_green.tif` and `x_blue.tif` are offered under the path `x_multispectral`, which
then meets `x_pan.tif` by the same rules as any other name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipelines.archive.draft import Draft
from pipelines.archive.layouts.bands import BandRequest, BandRequests, Choice, choose_bands
from pipelines.readers import identify, is_extra, readers, readers_for, sensor_of
from pipelines.readers.bands import (
    PIXEL_SIZE_FOLDER,
    POLARISATIONS,
    band_name,
    find_band,
    finest,
    in_band_order,
)
from pipelines.readers.interface import RGB, FileInfo, Product
from pipelines.times import stamps_in
from pipelines.words import shape_of, without_extension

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
    return bool(find_band(shape) or readers_for(shape_of(shape)))


def in_product(key: str) -> FileInfo | None:
    """Of a file of a known product. Those of orders are not paired by their bands."""
    return info if (info := identify(key)) and info.product.sensor and not info.order else None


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
        info, path = in_product(key), without_extension(PIXEL_SIZE_FOLDER.sub("", key))
        if is_extra(key):
            draft.ignore(key)
            taken.add(key)
        elif word := find_band(path):
            tail = path[word.end() :]
            tail = re.sub(info.product.numbering, "", tail) if info else tail
            image = _Image(path[: word.start()], tail)
            images[image, info is not None][band_name(word["band"])].append(key)
            if info:
                taken.add(key)
        elif info and "sar" in roles:
            role = "sar" if "sar" in info.product.takes else "optical"
            band_sets += _as_visit(BandSet(path, role, Choice((key,))), key)
        elif info and (reason := info.product.lacks.get(roles[0])):
            draft.refuse([key], reason)

    for (image, _), files in images.items():
        request = requests.of(sensor_of(next(iter(files.values()))[0]))
        band_sets += _band_sets(image, files, roles, request, draft)
    return band_sets, taken


def _band_sets(
    image: _Image, files: Files, roles: Sequence[str], request: BandRequest, draft: Draft
) -> Iterator[BandSet]:
    keys = sorted(key for same_band in files.values() for key in same_band)
    known = in_product(keys[0])
    product = known.product if known else _guess_product(image, files, roles, request)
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
    for reader in readers().values():
        if product := reader.guess(image.head, files, roles):
            return product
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
    wanted = list(map(product.name_of, named))
    if role in product.lacks and role not in request:
        return Choice((), product.lacks[role])
    if role not in {*product.needs, *product.takes} and files.keys().isdisjoint(wanted):
        return None
    if role not in request:
        wanted += [band for band in product.takes.get(role, ()) if band in files]
    return choose_bands(role, wanted or product.takes[role], files)


def _as_visit(band_set: BandSet, key: str) -> Iterator[BandSet]:
    """Offer a product under its place and date, since two satellites share no more than that."""
    if info := in_product(key):
        start, time = info.start, info.taken_at and f"{info.taken_at:%Y%m%dT%H%M%S}"
    else:
        start, time = _dated_folder(key)
    if time:
        yield band_set._replace(path=f"{key[:start]}{time}_{band_set.role}", is_visit=True)


def _dated_folder(key: str) -> tuple[int, str | None]:
    """Where the folder of `key` begins, and its name if all of that is a date."""
    folder = key.rpartition("/")[0]
    start = folder.rfind("/") + 1
    spans = ((stamp.start, stamp.end) for stamp in stamps_in(folder, start))
    return start, folder[start:] if (start, len(folder)) in spans else None
