"""Finding recordings: clips whose paths are equal but for a time, or for a number."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, starmap

from pipelines.archive.draft import Draft
from pipelines.archive.layouts.bands import BandRequests
from pipelines.archive.layouts.sensors import pair_sensors
from pipelines.archive.layouts.shots import shot_of
from pipelines.archive.layouts.visits import no_footprints
from pipelines.archive.names.times import PathTime, hollowed, read_time
from pipelines.archive.timelines.containers import Look
from pipelines.archive.timelines.segments import Recording
from pipelines.archive.timelines.tracks import SLACK_SECONDS, Segment
from pipelines.words import without_extension

Streams = dict[str, list[Segment]]
"""By their path with holes: the segments of one sensor."""

_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9/]*\Z)")
_LONGEST_OWN_TAG = 4
# A folder for each event, whose number its clip repeats: `2026-03-01/501/501-video`.
_EVENT = re.compile(r"(?<![^/])(?:[0-9]{4}-[0-9]{2}-[0-9]{2}/)?([0-9]+)/\1(?![0-9])[^/]*\Z")


def find_recordings(clips: Iterable[str], roles: Sequence[str], look: Look) -> Iterator[Recording]:
    """Clips that are in none are left to pair by their names, as stills do."""
    timed: Streams = defaultdict(list)
    numbered: Streams = defaultdict(list)
    for key in clips:
        path = without_extension(key)
        if shot_of(key):
            continue
        if found := timed_segment(key, path):
            timed[found[0]].append(found[1])
        elif number := _EVENT.search(path) or _LAST_NUMBER.search(path):
            hollow, fills = hollowed(path, [number.span()])
            numbered[hollow].append(Segment(0, key, None, fills))

    for recording in _paired(dict(chain.from_iterable(starmap(_by_camera, timed.items()))), roles):
        if not are_counted(recording):
            yield recording
    for recording in _paired(numbered, roles):
        if by_the_clock := _as_containers_say(recording, look):
            yield by_the_clock


def timed_segment(key: str, path: str) -> tuple[str, Segment] | None:
    """If `path` holds the time of the clip: that path with holes, and the segment."""
    if not ((time := read_time(path)) and time.has_clock):
        return None
    hollow, fills = hollowed(path, time.spans)
    return hollow, segment_at(time, key, fills)


def segment_at(time: PathTime, key: str, fills: tuple[str, ...]) -> Segment:
    return Segment(time.start + time.shift, key, time.end, fills, time.shift, time.tag)


def are_counted(recording: Recording) -> bool:
    """Whether its times are really numbers, as in `20261225_000001` and `20261225_000002`."""
    starts = sorted(segment.start for segment in recording.leading)
    is_early = all(start % 86400 < 3600 for start in starts)
    return is_early and any(later - earlier == 1 for earlier, later in pairwise(starts))


def _by_camera(hollow: str, segments: list[Segment]) -> Iterator[tuple[str, list[Segment]]]:
    """Tags that recur are no file's own, and several of those are several cameras'."""
    by_tag: Streams = defaultdict(list)
    for segment in segments if segments[0].tag else ():
        by_tag[segment.tag].append(segment)
    is_serial = len(segments[0].tag) > _LONGEST_OWN_TAG
    if len(by_tag) < 2 or not (is_serial or 2 * len(by_tag) <= len(segments)):
        yield hollow, segments
        return
    for tag, own in by_tag.items():
        untagged = [(*each.fills[:-1], each.fills[-1].removesuffix(f"_{tag}")) for each in own]
        yield f"{hollow}_{tag}", [s._replace(fills=f) for s, f in zip(own, untagged, strict=True)]


def _paired(streams: Streams, roles: Sequence[str]) -> Iterator[Recording]:
    """Each stream takes part under a stand-in key, as if it were one file."""
    draft, stand_ins = Draft(), {f"{hollow}.mp4": own for hollow, own in streams.items()}
    pair_sensors(stand_ins, roles, BandRequests(), 0, no_footprints, draft)
    for name, keys in draft.finish().scenes.items():
        if len(keys) == 2:
            yield Recording(name, stand_ins[keys[0]], stand_ins[keys[1]])


def _as_containers_say(recording: Recording, look: Look) -> Recording | None:
    """None if the times are not a recorder's: an editor stamps a file when it exports it."""
    streams = recording.others, recording.leading
    numbers = [[segment.fills for segment in stream] for stream in streams]
    if len(numbers[0]) == 1 and numbers[0] == numbers[1]:
        return None  # A plain pair, whose worker reads the times.
    told = look([segment.key for stream in streams for segment in stream])
    times = {key: (t.created, t.created + t.seconds) for key, t in told.items() if t.created}
    timed = []
    for stream in streams:
        known = [segment for segment in stream if segment.key in times]
        spans = sorted(times[segment.key] for segment in known)
        overlaps = (end - start > SLACK_SECONDS for (_, end), (start, _) in pairwise(spans))
        if 2 * len(known) <= len(stream) or any(overlaps):
            return None
        timed.append([s._replace(start=times[s.key][0], end=times[s.key][1]) for s in known])
    others, leading = timed
    if not _meet(others, leading):
        return None
    return Recording(recording.name, others, leading, is_fixed=bool(_EVENT.search(leading[0].key)))


def _meet(others: Sequence[Segment], leading: Sequence[Segment]) -> bool:
    """Whether two sensors ever recorded at once."""
    keys = {segment.key for segment in leading}
    return any(
        (earlier.key in keys) != (later.key in keys) and later.start < (earlier.end or 0)
        for earlier, later in pairwise(sorted([*others, *leading]))
    )
