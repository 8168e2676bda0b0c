"""Pair an archive by the user's `--source ROLE=PATTERN` values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fusion.errors import SettingsError, unknown_name
from pipelines.pairing.bands import BandRequest
from pipelines.pairing.images import is_hidden, is_image, is_source
from pipelines.pairing.names import natural_order
from pipelines.pairing.result import Draft, Pairing, rivalry

_SCENE = "{scene}"
_WILDCARD = re.compile(r"(\{scene\}|\*+)")


class _Source(NamedTuple):
    role: str
    position: int
    pattern: str
    regex: re.Pattern[str]
    literal_length: int

    def scene_of(self, key: str) -> str | None:
        # A wildcard for the extension would take in sidecars too; a literal one is the user's word.
        if (match := self.regex.fullmatch(key)) and (is_image(key) or self._spells_extension()):
            return match["scene"]
        return None

    def _spells_extension(self) -> bool:
        return self.pattern.rpartition(".")[2].isalnum()


def pair_by_patterns(
    keys: Iterable[str], roles: Sequence[str], patterns: Sequence[str], *, bands: BandRequest = {}
) -> Pairing:
    """Find scenes with patterns such as `infrared=ir/{scene}.png`.

    `{scene}` may span folders and repeat, `*` matches within one part of a path, and the rest is
    literal. A file that fits several patterns goes to the one with the most literal text.

    Raises:
        SettingsError: A pattern is malformed, or a role has none.
    """
    sources = [_parse(text, position, roles) for position, text in enumerate(patterns)]
    _check_cover(sources, roles)
    sources.sort(key=lambda source: -source.literal_length)

    draft = Draft()
    scenes: dict[str, list[tuple[_Source, str]]] = defaultdict(list)
    for key in dict.fromkeys(keys):
        fits = [(source, scene) for source in sources if (scene := source.scene_of(key))]
        if is_hidden(key) or not (fits or is_source(key)):
            draft.ignore(key)
        elif not fits:
            draft.refuse([key], "it fits no --source pattern")
        elif len(fits) > 1 and _are_tied(fits[0][0], fits[1][0]):
            draft.refuse([key], f"it fits the patterns of {fits[0][0].role} and {fits[1][0].role}")
        else:
            source, scene = fits[0]
            scenes[scene].append((source, key))

    settle = _settle_stack if len(roles) == 1 else _settle_roles
    while scenes:
        settle(*scenes.popitem(), roles, draft)
    return draft.finish()


def _parse(text: str, position: int, roles: Sequence[str]) -> _Source:
    role, equals, pattern = text.partition("=")
    if not equals:
        raise SettingsError(f"--source {text!r} is not ROLE=PATTERN, as in {roles[0]}={_SCENE}.png")
    if (role := role.strip()) not in roles:
        raise unknown_name("--source role", role, roles)
    if _SCENE not in pattern:
        raise SettingsError(f"--source {text!r} needs {_SCENE} where the scene's name stands")
    if pattern.startswith("/") or "://" in pattern:
        raise SettingsError(f"--source {text!r} must be relative to the input folder")

    pieces = _WILDCARD.split(pattern.removeprefix("./"))
    regex = [
        "(?P=scene)" if piece == _SCENE else "[^/]*" if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    ]
    regex[pieces.index(_SCENE)] = "(?P<scene>.+)"
    compiled = re.compile("".join(regex), re.DOTALL)
    return _Source(role, position, pattern, compiled, sum(map(len, pieces[::2])))


def _check_cover(sources: Sequence[_Source], roles: Sequence[str]) -> None:
    for role in roles:
        if all(source.role != role for source in sources):
            raise SettingsError(f"no --source for {role}: add --source {role}=PATTERN")
    if len(sources) == 1 and "*" not in sources[0].pattern:
        raise SettingsError(
            f"--source {roles[0]}={sources[0].pattern} gives each stack one frame: "
            "put * where the frames differ, or repeat --source"
        )


def _are_tied(first: _Source, second: _Source) -> bool:
    return first.role != second.role and first.literal_length == second.literal_length


def _settle_stack(
    name: str, found: list[tuple[_Source, str]], roles: Sequence[str], draft: Draft
) -> None:
    if len({source.position for source, _ in found}) < len(found):
        found.sort(key=lambda frame: natural_order(frame[1]))
    keys = [key for _, key in sorted(found, key=lambda frame: frame[0].position)]
    if len(keys) > 1:
        draft.add(name, keys)
    else:
        draft.refuse(keys, f"scene {name!r} has no other {roles[0]}")


def _settle_roles(
    name: str, found: list[tuple[_Source, str]], roles: Sequence[str], draft: Draft
) -> None:
    chosen = []
    for role in roles:
        own = [key for source, key in found if source.role == role]
        if len(own) != 1:
            reason = rivalry(role, own) if own else f"scene {name!r} has no {role} image"
            draft.refuse((key for _, key in found), reason)
            return
        chosen += own
    draft.add(name, chosen)
