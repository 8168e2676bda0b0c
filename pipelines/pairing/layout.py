"""Pair an archive by how it is laid out, with no help from the user."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pipelines.pairing.bands import BandRequest
from pipelines.pairing.images import is_source
from pipelines.pairing.result import Draft, Pairing
from pipelines.pairing.sensors import pair_sensors
from pipelines.pairing.stacks import find_stacks


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Searching millions of new tuples for cycles would take up to a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def pair_by_layout(
    keys: Iterable[str],
    roles: Sequence[str],
    *,
    bands: BandRequest = {},
    time_tolerance: float | None = None,
) -> Pairing:
    """Find scenes from the role words, or the frame marks, in the names of files and folders."""
    draft = Draft()
    images = []
    for key in dict.fromkeys(keys):
        if is_source(key):
            images.append(key)
        else:
            draft.ignore(key)

    if len(roles) == 1:
        find_stacks(images, draft)
    else:
        pair_sensors(images, roles, draft)
    return draft.finish()
