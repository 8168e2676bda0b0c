"""Take the scenes from a table that the user wrote."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from fusion.errors import SettingsError
from pipelines.pairing.names import composed, is_safe
from pipelines.pairing.result import Pairing
from pipelines.pairing.tables import Row, read_rows

_SCENE = "scene"
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")


def pair_by_manifest(
    keys: Iterable[str], roles: Sequence[str], manifest: bytes, name: str, root: str
) -> Pairing:
    """Read scenes from a CSV or Parquet table with a `scene` column and a column for each role.

    A stack has one `frame` on each of several rows, or `frame1`, `frame2`... on one. `name` is the
    manifest's file name, and `root` the archive's absolute path or URL. A file that is not among
    `keys` stays in its scene, so that the scene fails in plain sight.

    Raises:
        SettingsError: The manifest is malformed; the message gives the line and the cause.
    """
    listed = set(keys)
    accented = {composed(key): key for key in sorted(key for key in listed if not key.isascii())}
    is_stack = len(roles) == 1
    rows = read_rows(manifest, name, _SCENE, lambda title: title.startswith((_SCENE, *roles)))
    header = next(rows)
    titles = _source_titles(header, roles)
    columns = {title: _column(header, title) for title in (_SCENE, *titles)}
    spans_rows = is_stack and len(titles) == 1

    scenes: dict[str, list[str]] = {}
    first_seen: dict[str, str] = {}
    for row in rows:
        scene, *cells = _cells(row, columns, len(header.cells), may_be_short=is_stack)
        scene = composed(scene).replace("\\", "/").removeprefix("./")
        if not is_safe(scene):
            raise _error(row, f"scene {scene!r} must be a relative name with no '..' or empty part")
        if scene in scenes and not spans_rows:
            earlier = first_seen[scene].removeprefix(f"{name}, ")
            raise _error(row, f"scene {scene!r} is already on {earlier}")
        first_seen.setdefault(scene, row.where)
        sources = scenes.setdefault(scene, [])
        for cell in cells:
            key = cell if cell in listed else _key(cell, root, row)
            if key not in listed:
                key = accented.get(composed(key), key)
            if key in sources:
                raise _error(row, f"scene {scene!r} names {key!r} twice")
            sources.append(key)

    for scene, sources in scenes.items():
        if len(sources) < 2:
            raise SettingsError(f"{first_seen[scene]}: scene {scene!r} needs a second {roles[0]}")
        listed.difference_update(sources)
    return Pairing({scene: tuple(scenes[scene]) for scene in sorted(scenes)}, {}, sorted(listed))


def _source_titles(header: Row, roles: Sequence[str]) -> Sequence[str]:
    if len(roles) > 1:
        return roles
    numbered = re.compile(rf"{re.escape(roles[0])}[ _-]?([0-9]+)")
    found = sorted(
        (int(match[1]), match[0]) for match in map(numbered.fullmatch, header.cells) if match
    )
    if found and roles[0] in header.cells:
        raise _error(header, f"use a {roles[0]!r} column or numbered ones, not both")
    return [title for _, title in found] or roles


def _column(header: Row, title: str) -> int:
    if (count := header.cells.count(title)) != 1:
        raise _error(
            header, f"the header has {'more than one' if count else 'no'} {title!r} column"
        )
    return header.cells.index(title)


def _cells(row: Row, columns: dict[str, int], width: int, *, may_be_short: bool) -> list[str]:
    """The scene and the sources of a row. A short stack leaves its last columns empty."""
    if any(row.cells[width:]):
        raise _error(row, "more cells than the header has; quote names that hold the separator")
    padded = row.cells + [""] * (width - len(row.cells))
    cells = [padded[column] for column in columns.values()]
    while may_be_short and len(cells) > 2 and not cells[-1]:
        cells.pop()
    for title, cell in zip(columns, cells, strict=False):
        if "\n" in cell:
            raise _error(row, f"the {title!r} cell holds a line break; is a quote left open?")
        if not cell:
            raise _error(row, f"the {title!r} cell is empty")
    return cells


def _key(cell: str, root: str, row: Row) -> str:
    path = _forward(cell)
    if _ABSOLUTE.match(path):
        prefix = _forward(root).rstrip("/") + "/"
        path = path.removeprefix(prefix)
    if _ABSOLUTE.match(path) or not is_safe(key := posixpath.normpath(path)):
        raise _error(row, f"{cell!r} is not inside the archive, {root}")
    return key


def _forward(path: str) -> str:
    return path.replace("\\", "/").removeprefix("file://")


def _error(row: Row, cause: str) -> SettingsError:
    return SettingsError(f"{row.where}: {cause}")
