"""Pair an archive by how it is laid out, with no help from the user."""

from collections.abc import Iterable, Mapping, Sequence

from pipelines.archive.draft import Draft, Pairing
from pipelines.archive.layouts.bands import NO_REQUEST, BandRequest, BandRequests
from pipelines.archive.layouts.orders import Orders
from pipelines.archive.layouts.previews import find_previews
from pipelines.archive.layouts.recordings import find_recordings
from pipelines.archive.layouts.sensors import pair_sensors
from pipelines.archive.layouts.visits import Footprints, no_footprints
from pipelines.archive.names.images import source_kind
from pipelines.archive.stacks.finding import find_stacks
from pipelines.archive.timelines.segments import (
    BY_PATHS,
    Timing,
    add_overhangs_of_pairs,
    cut_scenes,
)
from pipelines.memory import collector_paused


@collector_paused()
def pair_by_layout(
    keys: Iterable[str],
    roles: Sequence[str],
    *,
    bands: BandRequest = NO_REQUEST,
    time_tolerance: float | None = None,
    sensor_bands: Mapping[str, BandRequest] = {},
    footprints: Footprints = no_footprints,
    timing: Timing = BY_PATHS,
) -> Pairing:
    """Find scenes from the role words, or the frame marks, in the names of files and folders.

    `bands` chooses and orders, by role, bands that are separate files. `time_tolerance` is how
    many seconds apart the time stamps of partners may be; by default it follows the frame rate.
    `sensor_bands` is `bands` for each of some satellites. `footprints` is asked only of radar and
    optical products, and `timing` only of clips.

    Raises:
        SettingsError: `bands` names a role that is not among `roles`.
    """
    requests = BandRequests(bands, sensor_bands).checked(roles)
    draft = Draft()
    images, clips = [], []
    for key in dict.fromkeys(keys):
        if not (kind := source_kind(key)):
            draft.ignore(key)
            continue
        images.append(key)
        if kind.media == "clips":
            clips.append(key)

    if previews := find_previews(images):
        images, clips = ([key for key in own if key not in previews] for own in (images, clips))
        for key in previews:
            draft.ignore(key)

    if len(roles) == 1:
        find_stacks(images, draft)
    else:
        for recording in find_recordings(clips, roles, timing.look):
            cut_scenes(recording, timing, draft)
        orders = Orders(images if "pan" in roles else ())
        if taken := {*orders.tiled, *draft.paired}:
            images = [key for key in images if key not in taken]
        pair_sensors(images, roles, requests, time_tolerance, footprints, draft)
        orders.pair(draft)
        if not taken.issuperset(clips):
            add_overhangs_of_pairs(timing, draft)
    return draft.finish()
