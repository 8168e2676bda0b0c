"""Pair an archive by how it is laid out, with no help from the user."""

from collections.abc import Iterable, Sequence

from pipelines.archive.pairing.bands import NO_REQUEST, BandRequest, checked_request
from pipelines.archive.pairing.draft import Draft, Pairing
from pipelines.archive.pairing.images import is_source
from pipelines.archive.pairing.previews import find_previews
from pipelines.archive.pairing.sensors import pair_sensors
from pipelines.archive.pairing.stacks import find_stacks
from pipelines.gc_pause import collector_paused


@collector_paused()
def pair_by_layout(
    keys: Iterable[str],
    roles: Sequence[str],
    *,
    bands: BandRequest = NO_REQUEST,
    time_tolerance: float | None = None,
) -> Pairing:
    """Find scenes from the role words, or the frame marks, in the names of files and folders.

    `bands` chooses and orders, by role, bands that are separate files. `time_tolerance` is how
    many seconds apart the time stamps of partners may be; by default it follows the frame rate.

    Raises:
        SettingsError: `bands` names a role that is not among `roles`.
    """
    bands = checked_request(bands, roles)
    draft = Draft()
    images = []
    for key in dict.fromkeys(keys):
        if is_source(key):
            images.append(key)
        else:
            draft.ignore(key)

    if previews := find_previews(images):
        images = [key for key in images if key not in previews]
        for key in previews:
            draft.ignore(key)

    if len(roles) == 1:
        find_stacks(images, draft)
    else:
        pair_sensors(images, roles, bands, time_tolerance, draft)
    return draft.finish()
