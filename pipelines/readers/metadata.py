"""Reading the metadata files of products: XML, or lines of `KEY = value`."""

import re
from datetime import datetime
from functools import lru_cache
from xml.etree.ElementTree import Element

from fusion.errors import InputError
from pipelines.formats.documents import parse_xml
from pipelines.times import parse_time

RADIANCE, REFLECTANCE = "W/(m2 sr um)", "reflectance"
_STATEMENT = re.compile(r'^\s*(\w+)\s*=\s*"?([^";\r\n]*)', re.MULTILINE)


@lru_cache(maxsize=1)  # The bands and tiles of a product share one.
def parsed(data: bytes) -> Element:
    """Lines become the XML that their makers also deliver."""
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"\xff\xfe", b"\xfe\xff")):
        return parse_xml(data)
    path = [Element("root")]
    for key, value in _STATEMENT.findall(data.decode(errors="replace")):
        if key == "END_GROUP":
            path = path[:-1] or path
            continue
        is_group = key in ("GROUP", "BEGIN_GROUP")
        path[-1].append(element := Element(value.strip() if is_group else key.upper()))
        element.text = value.strip()
        path += [element] if is_group else []
    if len(path) > 1 or not len(path[0]):
        raise InputError("the file is truncated or damaged")
    return path[0]


def text_of(root: Element, *tags: str) -> str | None:
    """Of the first of these tags that occurs, where it first does."""
    return next((element.text for tag in tags for element in root.iter(tag)), None)


def number_of(root: Element, *tags: str) -> float:
    if (text := text_of(root, *tags)) is None:
        raise KeyError(tags[0])
    return float(text)


def percent_of(root: Element, *tags: str, per: float = 100) -> float | None:
    """From a number of parts `per` whole. Makers write a negative one where they do not know."""
    share = float(text_of(root, *tags) or -1) / per
    return round(100 * share, 6) if share >= 0 else None


def time_of(root: Element, *tags: str) -> datetime | None:
    """From one tag, or from a date's and a clock's."""
    texts = [text_of(root, tag) or "" for tag in tags]
    return parse_time("T".join(texts)) if all(texts) else None
