"""Tell source images from everything else that an archive holds."""

from functools import lru_cache

from pipelines.archive.names import vocabulary
from pipelines.formats.kinds import BY_SUFFIX, Kind, suffix_of
from pipelines.words import shape_of, words

_SAID_OF_LABELS = vocabulary.LABELS.union(
    vocabulary.LABEL_QUALIFIERS,
    vocabulary.SUBSETS,
    vocabulary.FRAME_NOUNS,
    *vocabulary.ROLE_ALIASES.values(),
)


def source_kind(key: str) -> Kind | None:
    """Of an image that is neither hidden nor in a folder of labels."""
    folder, _, name = key.rpartition("/")
    kind = BY_SUFFIX.get(name[name.rfind(".") :].lower())
    return kind if kind and name[0] != "." and _may_hold_sources(folder) else None


def is_image(key: str) -> bool:
    return suffix_of(key) in BY_SUFFIX


def is_hidden(key: str) -> bool:
    parts = key.lower().split("/")
    return key.startswith(".") or "/." in key or not vocabulary.SYSTEM_FOLDERS.isdisjoint(parts)


@lru_cache(maxsize=4096)
def _may_hold_sources(folder: str) -> bool:
    return not is_hidden(folder) and not _holds_labels(shape_of(folder))


@lru_cache(maxsize=4096)
def _holds_labels(folder: str) -> bool:
    # Every word counts: `train_labels` holds labels, but `face_mask` may well hold scenes.
    for part in folder.split("/"):
        said = {word for word in words(part) if not word.isdigit()}
        if said & vocabulary.LABELS and said <= _SAID_OF_LABELS:
            return True
    return False
