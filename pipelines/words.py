"""Split, compare and order names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

SEPARATORS = " _.-"

# `testIRImages_8bit` is test, IR, Images, 8, bit. Accented letters continue a word.
_LOWER = r"[^\W\dA-Z_]"
_ACCENT = r"\u0300-\u036f"
WORD = re.compile(rf"[0-9]+|(?:[A-Z][{_ACCENT}]*)+(?!{_LOWER})|[A-Z]?(?:{_LOWER}|[{_ACCENT}])+")

_NUMBER = re.compile(r"([0-9]+)")
_DATE_AND_TIME = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-_.T ]?[0-5]\d){5}(?!\d)")
_MOST_AROUND_ROLLOVER = 5  # A frame or two may be missing just there.
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_HASH = re.compile(r"(?<![A-Za-z])[0a-f][0a-f-]{14,}[0a-f](?![A-Za-z])")


def words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def fold(text: str) -> str:
    """Give one spelling to names that differ only in case, or in how accents are encoded."""
    return text.lower() if text.isascii() else composed(text.lower())


def composed(text: str) -> str:
    """Write each accented letter as one character; macOS often stores it as two."""
    return unicodedata.normalize("NFC", text)


def natural_order(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts `f2` before `f10`."""
    pieces = _NUMBER.split(text.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], text


def skips_a_number(names: Iterable[str]) -> bool:
    """Whether names count on evenly but for a gap, as 1, 2, 4, 5 do, and 1, 2, 4, 8 do not."""
    untimed = (_DATE_AND_TIME.sub("", name) for name in names)
    counters = zip(*(map(int, reversed(_NUMBER.findall(name))) for name in untimed), strict=False)
    varying = [sorted(set(unrolled(numbers))) for numbers in counters if len(set(numbers)) > 1]
    steps = (
        [later - earlier for earlier, later in pairwise(varying[0])] if len(varying) == 1 else []
    )
    return len(steps) / 2 < steps.count(1) < len(steps)


def unrolled(counts: Sequence[int]) -> list[int]:
    """As if a camera's counter went on after 999 or 9999, where it starts again at 1 or 0."""
    lowest, highest = min(counts), max(counts)
    full = 10 ** len(str(highest))
    is_at_ends = all(min(count, full - count) < full / 4 for count in counts)
    if not (full >= 1000 and is_at_ends and lowest + full - highest <= _MOST_AROUND_ROLLOVER):
        return list(counts)
    return [count + (count < full / 2) * (full - bool(lowest)) for count in counts]


def shape_of(text: str) -> str:
    """Replace every digit with 0.

    Millions of names have a few shapes, and a position in a shape is the same position in its
    names. So the costly reading is done once for each shape.
    """
    encoded = text.encode("utf-8", "surrogatepass")
    return encoded.translate(DIGITS_TO_ZERO).decode("utf-8", "surrogatepass")


def mask_hashes(shape: str) -> str:
    """Give all UUIDs and hexadecimal digests of one length the same shape."""
    return _HASH.sub(lambda digest: "0" * len(digest[0]), shape)


def without_extension(key: str) -> str:
    return key.rpartition(".")[0]


def is_safe(name: str) -> bool:
    """Whether `name`, taken as a relative path, is a file inside the folder that it starts from."""
    path = f"/{name}/".replace("\\", "/")
    leaves = "//" in path or "/../" in path or "/./" in path or path[2:4] == ":/"
    return not leaves and "\0" not in path
