"""Find the mark in a name that tells one frame of a stack from the others."""

import re
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from pipelines.archive.names.vocabulary import FRAME_NOUNS, FRAME_SCALES, SUBSETS
from pipelines.words import SEPARATORS, WORD, shape_of, words

NUMBERS, LETTERS = "numbers", "letters"


class Mark(NamedTuple):
    """A frame's place on a scale: the numbers, the letters, or words such as near and far."""

    scale: str
    place: int


class Frame(NamedTuple):
    mark: Mark
    key: str
    scene: str


_MARKS = {letter: Mark(LETTERS, place) for place, letter in enumerate(ascii_lowercase)} | {
    word: Mark("/".join(scale), place) for scale in FRAME_SCALES for place, word in enumerate(scale)
}
FIRST_LETTER = _MARKS["a"]

# A dash is a minus sign only where it cannot be a separator: `x_-2`, `ev-2`, but not `x-2`.
_SIGN = re.compile(r"(?:\+|(?:^|(?<=[ _])|(?<=ev))-)$", re.IGNORECASE)


def last_mark(stem: str) -> tuple[str, Mark] | None:
    """Split `x-01-A` into `x-01` and its mark."""
    if not (found := _locate_last_mark(shape_of(stem))):
        return None
    rest, start, end = found
    return stem[:rest], _mark(stem[start:end])


def inner_mark(stem: str) -> tuple[str, Mark] | None:
    """Split `x_near_01` into `x_01` and its mark. A letter counts as a leading capital: `A_01`."""
    if not (span := _locate_inner_mark(shape_of(stem))):
        return None
    start, end = span
    return (stem[:start] + stem[end:].lstrip(SEPARATORS)), _mark(stem[start:end])


def folder_mark(part: str) -> tuple[str, Mark] | None:
    """Split a folder's name that says little but a mark: `A_jpg`, `source_1`, `test_near`.

    What is left is the subset, if it names one. `1` and `scene_A` name stacks, not frames.
    """
    if not (found := _locate_folder_mark(shape_of(part))):
        return None
    subset, start, end = found
    return subset, _mark(part[start:end])


@lru_cache(maxsize=4096)
def _mark(text: str) -> Mark:
    return _MARKS.get(text.lower()) or Mark(NUMBERS, int(text))


def _is_mark(word: str) -> bool:
    return word.startswith("0") or word.lower() in _MARKS


@lru_cache(maxsize=4096)
def _locate_last_mark(shape: str) -> tuple[int, int, int] | None:
    found = [word for word in WORD.finditer(shape) if word[0].lower() not in ("ev", "focus")]
    if not found or not _is_mark(found[-1][0]):
        return None
    start, end = found[-1].span()
    if shape[start] == "0" and (sign := _SIGN.search(shape[:start])):
        start = sign.start()
    return len(shape[:start].rstrip("([" + SEPARATORS)), start, end


@lru_cache(maxsize=4096)
def _locate_inner_mark(shape: str) -> tuple[int, int] | None:
    for word in list(WORD.finditer(shape))[:-1]:
        is_leading_capital = word.start() == 0 and word[0].isupper()
        if word[0].lower() in _MARKS and (len(word[0]) > 1 or is_leading_capital):
            return word.span()
    return None


@lru_cache(maxsize=4096)
def _locate_folder_mark(shape: str) -> tuple[str, int, int] | None:
    said = [word for word in WORD.finditer(shape) if word[0].lower() not in FRAME_NOUNS]
    marks = [word for word in said if word[0].lower() not in SUBSETS]
    if len(marks) != 1 or not _is_mark(marks[0][0]):
        return None
    if marks[0][0].isdigit() and FRAME_NOUNS.isdisjoint(words(shape)):
        return None
    return "_".join(word[0] for word in said if word is not marks[0]), *marks[0].span()
