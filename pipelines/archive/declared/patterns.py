"""Pair an archive by the user's `--source ROLE=PATTERN` values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from fusion.errors import SettingsError, unknown_name
from pipelines.archive.declared.pattern_times import TIME, Named, join_by_time, named_by, time_regex
from pipelines.archive.draft import Draft, Pairing, rivalry
from pipelines.archive.layouts.bands import (
    NO_REQUEST,
    BandRequest,
    Choice,
    checked_request,
    choose_bands,
)
from pipelines.archive.names.images import is_hidden, is_image, source_kind
from pipelines.archive.timelines.segments import BY_PATHS, Timing, add_overhangs_of_pairs
from pipelines.readers.bands import band_name, band_of, in_band_order
from pipelines.words import natural_order

_SCENE, _BAND, _CAMERA = "{scene}", "{band}", "{camera}"
_GROUPS = {_SCENE: ".+", _BAND: "[^/]+", _CAMERA: "[^/]+?"}
_WILDCARD = re.compile(rf"({'|'.join(map(re.escape, _GROUPS))}|{TIME}|\*+)")


class _Source(NamedTuple):
    role: str
    position: int
    pattern: str
    regex: re.Pattern[str]
    literal_length: int

    def scene_of(self, key: str, camera: str | None) -> Named | None:
        # A wildcard for the extension would take in sidecars too; a literal one is the user's word.
        if (match := self.regex.fullmatch(key)) and (is_image(key) or self._spells_extension()):
            return named_by(self.pattern, match, camera)
        return None

    def band_of(self, key: str) -> str | None:
        if _BAND in self.pattern and (match := self.regex.fullmatch(key)):
            return band_name(match["band"])
        return band_of(key)

    def _spells_extension(self) -> bool:
        return self.pattern.rpartition(".")[2].isalnum()


def pair_by_patterns(
    keys: Iterable[str],
    roles: Sequence[str],
    patterns: Sequence[str],
    *,
    bands: BandRequest = NO_REQUEST,
    time_tolerance: float | None = None,
    timing: Timing = BY_PATHS,
    camera: str | None = None,
) -> Pairing:
    """Find scenes with patterns such as `infrared=ir/{scene}.png`.

    `{scene}` may span folders and repeat, `*` matches within one part of a path, and the rest is
    literal. A file that fits several patterns goes to the one with the most literal text. A role's
    band files are marked by `{band}`, or given in order by several patterns; `bands` chooses
    among them. `{camera}` and `{time}` are part of the scene's name, and may stand in its place.
    Patterns that are one `camera`'s have its name there, and leave out the keys that do not fit.

    Raises:
        SettingsError: A pattern is malformed, a role has none, or they join two cameras.
    """
    bands = checked_request(bands, roles)
    patterns = [text.replace(_CAMERA, camera or _CAMERA) for text in patterns]
    sources = [_parse(text, position, roles) for position, text in enumerate(patterns)]
    _check_cover(sources, roles)
    by_role = {role: [source for source in sources if source.role == role] for role in roles}
    sources.sort(key=lambda source: -source.literal_length)

    if camera:
        listed = list(keys)
        keys = (key for source in sources for key in filter(source.regex.fullmatch, listed))

    draft = Draft()
    fitted: dict[str, tuple[_Source, Named]] = {}
    for key in dict.fromkeys(keys):
        fits = [(source, scene) for source in sources if (scene := source.scene_of(key, camera))]
        if bands and len(fits) > 1:
            fits = [fit for fit in fits if _is_wanted(fit[0], key, bands)] or fits[:1]
        if is_hidden(key) or not (fits or source_kind(key)):
            draft.ignore(key)
        elif not fits:
            draft.refuse([key], "it fits no --source pattern")
        elif len(fits) > 1 and _are_tied(fits[0][0], fits[1][0]):
            draft.refuse([key], f"it fits the patterns of {fits[0][0].role} and {fits[1][0].role}")
        else:
            fitted[key] = fits[0]

    read = {key: (source.role, named) for key, (source, named) in fitted.items()}
    in_order = sorted(fitted.items(), key=lambda fit: fit[1][0].position)
    pattern_of = {key: source.pattern for key, (source, _) in in_order}
    scenes: dict[str, list[tuple[_Source, str]]] = defaultdict(list)
    for key, name in join_by_time(read, pattern_of, roles, timing, time_tolerance, draft).items():
        scenes[name].append((fitted[key][0], key))
    while scenes:
        name, found = scenes.popitem()
        if len(roles) == 1:
            _settle_stack(name, found, roles, draft)
        else:
            _settle_roles(name, found, by_role, bands, draft)
    if len(roles) == 2:
        add_overhangs_of_pairs(timing, draft)
    return draft.finish()


def _parse(text: str, position: int, roles: Sequence[str]) -> _Source:
    role, equals, pattern = text.partition("=")
    if not equals:
        raise SettingsError(f"--source {text!r} is not ROLE=PATTERN, as in {roles[0]}={_SCENE}.png")
    if (role := role.strip()) not in roles:
        raise unknown_name("--source role", role, roles)
    if _SCENE not in pattern and not re.search(TIME, pattern):
        raise SettingsError(
            f"--source {text!r} needs {_SCENE} where the scene's name stands, or {{time}}"
        )
    if pattern.startswith("/") or "://" in pattern:
        raise SettingsError(f"--source {text!r} must be relative to the input folder")

    if _BAND in pattern and len(roles) == 1:
        raise SettingsError(f"--source {text!r}: the frames of a stack cannot be split by {_BAND}")

    pieces = _WILDCARD.split(pattern.removeprefix("./"))
    compiled = re.compile("".join(_regex_of(pieces)), re.DOTALL)
    return _Source(role, position, pattern, compiled, sum(map(len, pieces[::2])))


def _regex_of(pieces: Sequence[str]) -> Iterator[str]:
    """Literal text and wildcards take turns."""
    times = count()
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            yield re.escape(piece)
        elif piece in _GROUPS:
            name = piece[1:-1]
            yield f"(?P={name})" if piece in pieces[:index] else f"(?P<{name}>{_GROUPS[piece]})"
        else:
            yield "[^/]*" if piece.startswith("*") else time_regex(piece, next(times))


def _check_cover(sources: Sequence[_Source], roles: Sequence[str]) -> None:
    for role in roles:
        if all(source.role != role for source in sources):
            raise SettingsError(f"no --source for {role}: add --source {role}=PATTERN")
    if len(sources) == 1 and "*" not in sources[0].pattern:
        raise SettingsError(
            f"--source {roles[0]}={sources[0].pattern} gives each stack one frame: "
            "put * where the frames differ, or repeat --source"
        )


def _is_wanted(source: _Source, key: str, bands: BandRequest) -> bool:
    wanted = bands.get(source.role)
    return not wanted or _BAND not in source.pattern or source.band_of(key) in wanted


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
    name: str,
    found: list[tuple[_Source, str]],
    by_role: dict[str, list[_Source]],
    bands: BandRequest,
    draft: Draft,
) -> None:
    files = []
    for role, sources in by_role.items():
        own = [fit for fit in found if fit[0].role == role]
        keys, fault = _files_of(name, sources, own, bands.get(role, ()))
        if fault:
            draft.refuse((key for _, key in found), fault)
            return
        files.append(keys)
    draft.add_roles(name, files)
    if bands:
        for key in {key for _, key in found}.difference(*files):
            draft.ignore(key)


def _files_of(
    name: str, sources: list[_Source], own: list[tuple[_Source, str]], wanted: Sequence[str]
) -> Choice:
    """The files of one role, from the patterns of that role and the files that fit them."""
    role = sources[0].role
    if not own:
        return Choice((), f"scene {name!r} has no {role} image")
    if wanted and (len(sources) > 1 or _BAND in sources[0].pattern):
        return choose_bands(role, wanted, _by_band(own))

    chosen: list[str] = []
    for source in sources:
        keys = [key for fitted, key in own if fitted is source]
        if not keys:
            return Choice((), f"scene {name!r} has no {role} file that fits {source.pattern}")
        if _BAND in source.pattern:
            files = _by_band((source, key) for key in keys)
            choice = choose_bands(role, in_band_order(files), files)
            if choice.fault:
                return choice
            chosen += choice.keys
        elif len(keys) > 1:
            return Choice((), rivalry(role, keys))
        else:
            chosen += keys
    return Choice(tuple(chosen))


def _by_band(fits: Iterable[tuple[_Source, str]]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for source, key in fits:
        if band := source.band_of(key):
            files[band].append(key)
    return files
