"""The times in the containers of clips whose paths have none. Each file is opened only once."""

from collections.abc import Mapping, Sequence

from pipelines.archive.contents import Contents
from pipelines.storage import File, Store, Stored
from pipelines.times import as_seconds


def container_times(
    store: Store, listing: Mapping[str, Stored], contents: Contents, keys: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """The start and the end of each clip that tells them."""
    listed = (key for key in keys if key in listing)
    files = (File(store, key, listing[key].size, listing[key].version) for key in listed)
    spans = contents.ask(clip_span, files).given
    return {key: (span[0], span[1]) for key, span in spans.items() if span}


def clip_span(file: File) -> list[float] | None:
    from pipelines.formats.clips import Clip  # FFmpeg is slow to import.

    if (clip := Clip(file)).created is None:
        return None
    return [start := as_seconds(clip.created), start + (clip.stated_seconds or clip.index.seconds)]
