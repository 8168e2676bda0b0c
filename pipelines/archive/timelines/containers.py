"""What clips tell of their times, where their paths do not. Each file is opened only once."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pipelines.archive.contents import Contents
from pipelines.storage import File, Store, Stored
from pipelines.times import as_seconds


class ClipTimes(NamedTuple):
    seconds: float
    created: float | None
    """When it began, by its container."""
    written: float | None
    """The same, by when its file was last changed. A copy may have lost that."""


Look = Callable[[Sequence[str]], Mapping[str, ClipTimes]]
"""From keys, to the times of those clips that can be read."""


def look_into(
    store: Store, listing: Mapping[str, Stored], contents: Contents, keys: Sequence[str]
) -> dict[str, ClipTimes]:
    listed = (key for key in keys if key in listing)
    files = (File(store, key, listing[key].size, listing[key].version) for key in listed)
    return {key: ClipTimes(*said) for key, said in contents.ask(clip_times, files).given.items()}


def clip_times(file: File) -> ClipTimes:
    closed = time.time() - idle if (idle := file.store.idle_seconds(file.key)) else None

    from pipelines.formats.clips import Clip  # FFmpeg is slow to import.

    clip = Clip(file)
    seconds = clip.stated_seconds or clip.index.seconds
    created = as_seconds(clip.created) if clip.created else None
    return ClipTimes(seconds, created, closed and closed - seconds)
