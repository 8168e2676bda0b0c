"""Radiometric JPEGs that hold their own photograph, and so need no partner."""

from collections.abc import Callable

from pipelines.archive.contents import Contents
from pipelines.archive.draft import Draft, Pairing
from pipelines.formats.kinds import KINDS, suffix_of
from pipelines.formats.photo.radiometric import START_BYTES, has_photograph, starts_like_flir
from pipelines.storage import File
from pipelines.words import without_extension


def whole_scenes(pairing: Pairing, file_of: Callable[[str], File], contents: Contents) -> Pairing:
    """Among the files that found no partner. Each fills both roles."""
    jpegs = (key for key in pairing.unpaired if suffix_of(key) in KINDS["jpeg"].suffixes)
    files, draft = (file for file in map(file_of, jpegs) if file.size > 0), Draft()
    for key, is_whole in sorted(contents.ask(holds_photograph, files).given.items()):
        if is_whole:
            draft.add(without_extension(key), (key, key))
    return draft.finish()


def holds_photograph(jpeg: File) -> bool:
    with jpeg.open() as start:
        return starts_like_flir(start.read(START_BYTES)) and has_photograph(jpeg.read())
