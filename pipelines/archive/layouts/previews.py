"""Browse images and thumbnails, which would pair and stack just as the real images do.

A word alone proves nothing: an X-ray may be of a thumb, and a whole archive may be of previews.
The image that it stands for has to be there too.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from pipelines.archive.names.vocabulary import PREVIEW_QUALIFIERS, PREVIEWS
from pipelines.words import without_extension, words

_MAY_BE_SAID = re.compile("|".join(PREVIEWS))
_RASTERS = (".tif", ".tiff", ".jp2")


def may_be_preview(path: str) -> bool:
    return bool(_MAY_BE_SAID.search(path.lower()))


def find_previews(images: Sequence[str]) -> set[str]:
    everything = "\n".join(images).lower()
    if not any(word in everything for word in PREVIEWS):
        return set()
    suspects = {key: home for key in images if may_be_preview(key) and (home := _home(key))}
    folders = {folder for folder, _ in suspects.values()}
    originals, with_rasters = defaultdict(set), set()
    for key in images:
        if key in suspects:
            continue
        parts = key.split("/")
        for depth in range(max(len(parts) - 2, 0), len(parts)):  # Its folder, and the one above.
            if (folder := "/".join(parts[:depth])) in folders:
                originals[folder].add(_identity("/".join(parts[depth:])))
                originals[folder].add(_identity(parts[-1]))
                if key.lower().endswith(_RASTERS):
                    with_rasters.add(folder)
    return {
        key
        for key, (folder, name) in suspects.items()
        if _identity(name) in originals[folder]
        or (folder in with_rasters and not key.lower().endswith(_RASTERS))
    }


def _home(key: str) -> tuple[str, str] | None:
    """For a path that says "preview": the folder of its original, and the rest of the path."""
    parts = key.split("/")
    for depth in reversed(range(len(parts) - 1)):
        if (said := set(words(parts[depth]))) & PREVIEWS and said <= PREVIEWS | PREVIEW_QUALIFIERS:
            return "/".join(parts[:depth]), "/".join(parts[depth + 1 :])
    is_said = not PREVIEWS.isdisjoint(words(without_extension(parts[-1])))
    return ("/".join(parts[:-1]), parts[-1]) if is_said else None


def _identity(path: str) -> tuple[str, ...]:
    said = words(without_extension(path))
    return tuple(word for word in said if word not in PREVIEWS and word not in PREVIEW_QUALIFIERS)
