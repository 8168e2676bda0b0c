"""Take the scenes from a table that the user wrote."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from fusion._support.urls import without_secrets
from fusion.errors import SettingsError
from pipelines.archive.declared.tables import Row, read_rows
from pipelines.archive.draft import Pairing
from pipelines.words import composed, is_safe

_SCENE = "scene"
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")


def pair_by_manifest(
    keys: Iterable[str], roles: Sequence[str], manifest: bytes, name: str, root: str
) -> Pairing:
    """Read scenes from a CSV or Parquet table with a `scene` column and a column for each role.

    A stack has one `frame` on each of several rows, or `frame1`, `frame2`... on one. A role's band
    files are in repeated or numbered columns. `name` is the manifest's file name, and `root` the
    archive's absolute path or URL. A file that is not among `keys` stays in its scene, so that
    the scene fails in plain sight.

    Raises:
        SettingsError: The manifest is malformed; the message gives the line and the cause.
    """
    listed = set(keys)
    accented = {composed(key): key for key in sorted(key for key in listed if not key.isascii())}
    is_stack = len(roles) == 1
    rows = read_rows(manifest, name, _SCENE, lambda title: title.startswith((_SCENE, *roles)))
    header = next(rows)
    if header.cells.count(_SCENE) != 1:
        amount = "more than one" if _SCENE in header.cells else "no"
        raise _error(header, f"the header has {amount} {_SCENE!r} column")
    groups = [_columns(header, title) for title in (_SCENE, *roles)]
    spans_rows = is_stack and len(groups[1]) == 1

    files_per_role: dict[str, tuple[int, ...]] = {}
    scenes: dict[str, list[str]] = {}
    first_seen: dict[str, str] = {}
    for row in rows:
        (scene,), *by_role = (_cells(row, header, columns) for columns in groups)
        cells = [cell for of_role in by_role for cell in of_role]
        scene = composed(scene).replace("\\", "/").removeprefix("./")
        if not is_safe(scene):
            raise _error(row, f"scene {scene!r} must be a relative name with no '..' or empty part")
        if scene in scenes and not spans_rows:
            earlier = first_seen[scene].removeprefix(f"{name}, ")
            raise _error(row, f"scene {scene!r} is already on {earlier}")
        first_seen.setdefault(scene, row.where)
        if not is_stack and len(cells) > len(roles):
            files_per_role[scene] = tuple(map(len, by_role))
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
    return Pairing(
        scenes={scene: tuple(scenes[scene]) for scene in sorted(scenes)},
        unpaired={},
        ignored=sorted(listed),
        files_per_role=dict(sorted(files_per_role.items())),
    )


def _columns(header: Row, title: str) -> list[int]:
    """The columns that bear `title`, from the left, or else `title1`, `title2`... by number."""
    plain = [column for column, cell in enumerate(header.cells) if cell == title]
    if title == _SCENE:
        return plain
    matches = (re.fullmatch(rf"{re.escape(title)}[ _-]?([0-9]+)", cell) for cell in header.cells)
    numbered = sorted((int(match[1]), column) for column, match in enumerate(matches) if match)
    if plain and numbered:
        raise _error(header, f"use a {title!r} column or numbered ones, not both")
    if not plain and not numbered:
        raise _error(header, f"the header has no {title!r} column")
    return plain or [column for _, column in numbered]


def _cells(row: Row, header: Row, columns: Sequence[int]) -> list[str]:
    """A row's cells in `columns`. A scene with fewer frames or bands leaves the last ones empty."""
    if any(row.cells[len(header.cells) :]):
        raise _error(row, "more cells than the header has; quote names that hold the separator")
    cells = [row.cells[column] if column < len(row.cells) else "" for column in columns]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    for column, cell in zip(columns, cells, strict=False):
        title = header.cells[column]
        if "\n" in cell:
            raise _error(row, f"the {title!r} cell holds a line break; is a quote left open?")
        if not cell:
            raise _error(row, f"the {title!r} cell is empty")
    return cells


def _key(cell: str, root: str, row: Row) -> str:
    path = without_secrets(_forward(cell))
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
