"""The ways to read a path as a role plus the name of a scene.

A path alone cannot say which of its words is the role: `thermal/color_chart` is infrared beside
`visible/color_chart`, and visible beside `thermal/ir_chart`. So every reading is offered, and a
partner decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, starmap
from operator import itemgetter
from typing import NamedTuple

from pipelines.archive.names.times import HOLE
from pipelines.archive.names.vocabulary import RELUCTANCE, ROLE_ALIASES, SUBSETS
from pipelines.words import SEPARATORS, WORD, shape_of, words

Span = tuple[int, int]
Cutter = Callable[[str], tuple[str, ...]]

# Bounds the readings of one path, which double with each role word in it.
_MOST_MENTIONS = 5

# What goes with a word that is cut (shown as \0), so that no separator or folder is left over.
_GAP = re.compile(
    rf"""[\0/{SEPARATORS}]* \0 [/{SEPARATORS}]* \Z
    | (?<![^/]) [{SEPARATORS}]* \0 [\0{SEPARATORS}]* /?
    | [{SEPARATORS}]* \0+ (?=[/{SEPARATORS}])
    | \0+""",
    re.VERBOSE,
)
_BRACKETED = re.compile(r"\(\0+\)|\[\0+\]")
# The T of `20250530T121724` does not say thermal.
_DATE_TO_TIME = re.compile(r"(?<=00)T(?=00)", re.IGNORECASE)


class Mention(NamedTuple):
    """A role word in a path."""

    role: str
    span: Span
    is_letter: bool
    reluctance: int


class Rank(NamedTuple):
    """How far-fetched a reading is. Of two files that would take one role, the lower wins."""

    reluctance: int
    drops_qualifiers: bool
    letters_only: bool
    words_cut: int


_UNSAID = Rank(max(RELUCTANCE.values()) + 1, False, False, 0)


class Reading(NamedTuple):
    role: str
    rank: Rank
    kept: Cutter

    def name(self, path: str) -> str:
        return "".join(self.kept(path))

    def names(self, paths: Iterable[str]) -> Iterator[str]:
        return map("".join, map(self.kept, paths))


class _RoleFolder(NamedTuple):
    parent: str
    qualifiers: tuple[str, ...]
    role: str


class Reader:
    """Reads the paths (without extensions) of one archive."""

    def __init__(self, paths: Iterable[str], roles: Sequence[str]) -> None:
        self._roles = roles
        self._aliases = {role: ROLE_ALIASES.get(role, frozenset([role])) for role in roles}
        codes = _codes(roles)
        self._word = re.compile(f"{codes}|{WORD.pattern}") if codes else WORD
        self._words_in = lru_cache(maxsize=4096)(self._role_words)
        self._role_folders = {
            folder: list(self._find_role_folders(folder))
            for folder in {path.rpartition("/")[0] for path in paths}
        }
        self._known = {found for folder in self._role_folders.values() for found, _ in folder}

    def readings(self, path: str) -> Iterator[Reading]:
        mentions = list(self._mentions(path))
        for role in self._roles:
            own = [mention for mention in mentions if mention.role == role][-_MOST_MENTIONS:]
            loose = list(self._droppable_qualifiers(path, role))
            for count in range(1, len(own) + 1):
                for cut in combinations(own, count):
                    spans = [mention.span for mention in cut]
                    letters_only = all(mention.is_letter for mention in cut)
                    reluctance = max(mention.reluctance for mention in cut)
                    rank = Rank(reluctance, False, letters_only, count)
                    yield Reading(role, rank, _keep(path, spans))
                    if extra := [span for folder in loose if folder[0] in spans for span in folder]:
                        rank = Rank(reluctance, True, False, count)
                        yield Reading(role, rank, _keep(path, spans + extra))
        if all(mention.is_letter for mention in mentions) and self._may_be_visible(path):
            yield Reading("visible", _UNSAID, _keep(path, ()))

    def outranked_role(self, path: str) -> str | None:
        """The role, if `path` lies in a folder such as `ir_warp/` and `ir/` is beside it."""
        for folder, _ in self._role_folders[path.rpartition("/")[0]]:
            if folder.qualifiers and folder._replace(qualifiers=()) in self._known:
                return folder.role
        return None

    def _may_be_visible(self, path: str) -> bool:
        """On a recorder, `gate` is the camera beside `gate_thermal`. So it is among folders.

        But `1.jpg` beside `1_thermal.png` is often the thermal picture in false colour.
        """
        if HOLE in path:
            return "visible" in self._roles
        folders = _parts(path.rpartition("/")[0])
        twins = (_RoleFolder(path[:at], (*words(part),), "infrared") for at, part in folders)
        return any(twin.qualifiers and twin in self._known for twin in twins)

    def _role_words(self, part: str) -> list[Mention]:
        return [
            Mention(role, word.span(), len(text) == 1, RELUCTANCE.get(text, 0))
            for word in self._word.finditer(part)
            if not _DATE_TO_TIME.match(part, word.start())
            for role, aliases in self._aliases.items()
            if (text := word[0].lower()) in aliases
        ]

    def _mentions(self, path: str) -> Iterator[Mention]:
        for offset, part in _parts(path):
            for role, (start, end), is_letter, reluctance in self._words_in(part):
                yield Mention(role, (offset + start, offset + end), is_letter, reluctance)

    def _find_role_folders(self, path: str) -> Iterator[tuple[_RoleFolder, list[Span]]]:
        """Yield each folder that spells out one role, with the spans of that word and the rest."""
        for offset, part in _parts(path):
            mentions = self._words_in(part)
            spelled = [mention for mention in mentions if not mention.is_letter]
            if not spelled or len({mention.role for mention in mentions}) > 1:
                continue
            role, span = spelled[0].role, spelled[0].span
            others = [word for word in self._word.finditer(part) if word.span() != span]
            spans = [span, *(word.span() for word in others if word[0].lower() not in SUBSETS)]
            yield (
                _RoleFolder(path[:offset], tuple(word[0].lower() for word in others), role),
                [(offset + start, offset + end) for start, end in spans],
            )

    def _droppable_qualifiers(self, path: str, role: str) -> Iterator[list[Span]]:
        """`ir_8bit/` may stand for `ir/`, unless `ir/` or `vis_8bit/` is beside it."""
        for folder, spans in self._role_folders[path.rpartition("/")[0]]:
            if folder.role == role and len(spans) > 1:
                plain = folder._replace(qualifiers=())
                twins = (folder._replace(role=other) for other in self._roles if other != role)
                if self._known.isdisjoint([plain, *twins]):
                    yield spans


def shaper(roles: Sequence[str]) -> Callable[[str], str]:
    """Like `shape_of`, but sparing the digits of role words: `s1` is not shaped like `s2`."""
    if not (codes := _codes(roles)):
        return shape_of
    split = re.compile(f"({codes})").split
    return lambda path: "".join(
        [piece if index % 2 else shape_of(piece) for index, piece in enumerate(split(path))]
    )


def _codes(roles: Sequence[str]) -> str | None:
    """A pattern for the role words that hold digits."""
    codes = [word for role in roles for word in ROLE_ALIASES.get(role, ()) if not word.isalpha()]
    return f"(?i:(?<![a-z0-9])(?:{'|'.join(codes)})(?![a-z0-9]))" if codes else None


def _parts(path: str) -> Iterator[tuple[int, str]]:
    offset = 0
    for part in path.split("/"):
        yield offset, part
        offset += len(part) + 1


def _keep(path: str, cuts: Iterable[Span]) -> Cutter:
    """Gives what remains of such a path when `cuts` and their separators are taken out."""
    for start, end in cuts:
        path = path[:start] + "\0" * (end - start) + path[end:]
    path = _BRACKETED.sub(lambda match: "\0" * len(match[0]), path)
    edges = [0, *(edge for gap in _GAP.finditer(path) for edge in gap.span()), len(path)]
    pieces = zip(edges[::2], edges[1::2], strict=True)
    return itemgetter(*starmap(slice, pieces), slice(0))  # Of a single piece, it gives no tuple.
