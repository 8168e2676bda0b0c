"""Refusing patterns that would join the clips of two cameras into one timeline."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from fusion.errors import SettingsError
from pipelines.archive.channels import camera_tables
from pipelines.archive.layouts.recordings import timed_segment
from pipelines.archive.timelines.containers import Look
from pipelines.archive.timelines.tracks import Segment, Track
from pipelines.errors import TablesNeededError
from pipelines.words import without_extension

_CHANNEL = re.compile(r"(?<![a-z])(?:ch|channel|cam|camera)[ _-]?\d+", re.IGNORECASE)
_MOST_COMPARED = 32


def require_one_camera(
    segments: Mapping[str, Sequence[Segment]], pattern_of: Mapping[str, str], look: Look
) -> None:
    """`segments` are those of one timeline, by role. `pattern_of` has what each key fits."""
    fitted = {
        role: list(dict.fromkeys(pattern_of[each.key] for each in own))
        for role, own in segments.items()
    }
    order = list(dict.fromkeys(pattern_of.values()))
    for role, own in segments.items():
        if len(fitted[role]) > 1:
            columns = ([(p, "") for p in sorted(each, key=order.index)] for each in fitted.values())
            raise TablesNeededError(
                f"the {role} clips of {' and '.join(fitted[role])} would be joined as one camera's"
                ": give each camera a table in the config file, in place of --source",
                *camera_tables(list(segments), zip(*columns, strict=False)),
            )
        if own and "*" in fitted[role][0] and (rivals := _of_two_cameras(Track(own), look)):
            raise SettingsError(
                f"{rivals[0]} and {rivals[1]} are of two cameras, but both fit {role}="
                f"{fitted[role][0]}: put {{camera}} where their names differ, or give each camera "
                'a [cameras."NAME"] table with its own source'
            )


def _of_two_cameras(track: Track, look: Look) -> tuple[str, str] | None:
    """Neighbours whose paths differ in more than their times, and which were recorded at once."""
    keys = [segment.key for segment in track.segments]
    paths = [(timed_segment(key, without_extension(key)) or (key,))[0] for key in keys]
    changes = [n for n, (one, next) in enumerate(pairwise(paths)) if one != next][:_MOST_COMPARED]
    track.measure(changes, look)
    for number in changes:
        start, following = track.starts[number : number + 2]
        middle = (start + track.likely_ends[number]) / 2 if track.has_sure_end(number) else start
        channels = (_CHANNEL.findall(path) for path in paths[number : number + 2])
        if following <= middle or next(channels) != next(channels):
            return keys[number], keys[number + 1]
    return None
