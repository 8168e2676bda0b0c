"""Which pages of a microscope's TIFF are channels of one frame, as OME or ImageJ describe them."""

import math
import re
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from fusion.errors import InputError


class Channels(NamedTuple):
    pages: list[list[int]]
    """For each frame, the places of its channels among the file's pages."""
    names: list[str | None]


def channels_in(description: str, pages: int, bands: int) -> Channels | None:
    """None where each page is a whole frame."""
    if description.startswith("ImageJ="):
        order, sizes, names = _of_imagej(description, pages * bands)
    elif "openmicroscopy.org/Schemas/OME" in description:
        order, sizes, names = _of_ome(description)
    else:
        return None
    if sizes["C"] <= bands or pages == 1:
        return None
    if bands > 1 or math.prod(sizes.values()) != pages or min(sizes["Z"], sizes["T"]) > 1:
        raise InputError(
            f"its {pages} pages are said to hold {sizes['C']} channels at {sizes['Z']} depth(s) "
            f"and {sizes['T']} time(s): store each time's grey channels in a file of their own"
        )
    places = np.arange(pages).reshape([sizes[axis] for axis in order], order="F")
    frames = np.moveaxis(places, order.index("C"), -1).reshape(-1, sizes["C"])
    return Channels(frames.tolist(), (names + [None] * sizes["C"])[: sizes["C"]])


_Layout = tuple[str, dict[str, int], list[str | None]]
"""The axes from the fastest to the slowest, their sizes, and the channels' names."""


def _of_imagej(description: str, held: int) -> _Layout:
    counts = {key: int(count) for key, count in re.findall(r"(\w+)=(\d{1,9})\b", description)}
    if counts.get("images", 1) > held:
        raise InputError(
            f"ImageJ stored {counts['images']} images in it, but only {held} as pages: "
            "store them as one file each"
        )
    words = {"C": "channels", "Z": "slices", "T": "frames"}
    return "CZT", {axis: counts.get(word, 1) for axis, word in words.items()}, []


def _of_ome(description: str) -> _Layout:
    unclear = InputError("its OME description does not tell which page is which channel")
    try:
        root = ElementTree.fromstring(description)
        if (pixels := root.find(".//{*}Pixels")) is None:
            return "CZT", dict.fromkeys("CZT", 1), []
        order = pixels.attrib["DimensionOrder"].removeprefix("XY")
        sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in "CZT"}
    except (ElementTree.ParseError, KeyError, ValueError):
        raise unclear from None
    if sorted(order) != sorted("CZT"):
        raise unclear
    planes = pixels.findall("{*}TiffData")
    own = [plane for plane in planes if plane.findtext("{*}UUID") in (None, root.get("UUID"))]
    if 0 < len(own) < len(planes):  # It describes a set of files.
        sizes = {axis: len({plane.get(f"First{axis}", "0") for plane in own}) for axis in "CZT"}
    return order, sizes, [channel.get("Name") for channel in pixels.iterfind("{*}Channel")]
