"""Cutting scenes from a camera's two timelines: one for each segment of the leading sensor.

A listing seldom tells where a segment ends. So a scene names every segment that may cover it, and
the worker that opens them sees which ones do.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pipelines.archive.draft import Draft, Origin, Timeline
from pipelines.archive.names.times import filled
from pipelines.archive.timelines.autumn import in_true_order
from pipelines.archive.timelines.containers import Look
from pipelines.archive.timelines.overhangs import overhang_of, overhangs
from pipelines.archive.timelines.tracks import SLACK_SECONDS, Segment, Track
from pipelines.config.video import Clocks
from pipelines.formats.kinds import is_clip
from pipelines.words import without_extension

_MOST_SPARE = 0.8


class Timing(NamedTuple):
    """What pairing may ask about the times of clips."""

    clocks_of: Callable[[str, Origin], Clocks] = lambda *_: Clocks()
    """Those of the camera that took a scene of this name and origin."""
    look: Look = lambda _: {}
    size_of: Callable[[str], int] = lambda _: 0


BY_PATHS = Timing()


class Recording(NamedTuple):
    """The segments of a camera's sensors, in the order of the roles."""

    name: str
    """With a hole wherever the names of its scenes differ."""
    others: Sequence[Segment]
    leading: Sequence[Segment]
    named_camera: str | None = None
    is_fixed: bool = True
    """Whether its name shows that all of it is of one view."""


def cut_scenes(recording: Recording, timing: Timing, draft: Draft) -> bool:
    """Make its scenes, unless its camera's clocks are to be ignored.

    A segment of the other sensor that the leading ones do not cover is a scene too, named as it is.
    """
    camera, view = recording.named_camera, recording.name if recording.is_fixed else None
    first_name = filled(recording.name, recording.leading[0].fills)
    clocks = timing.clocks_of(first_name, Origin(None, camera, None, view))
    if not clocks.are_read:
        return False
    sensors = in_true_order([recording.others, recording.leading], timing.look)
    others, leading = Track(sensors[0], clocks.ahead), Track(sensors[1])

    def add(name: str, segment: Segment, files: list[list[str]], timeline: Timeline) -> None:
        if draft.add_roles(name, files):
            draft.origins[name] = Origin(segment.start - segment.shift, camera, timeline, view)

    for segment, end in zip(leading.segments, leading.latest_ends, strict=True):
        near = others.between(segment.start - clocks.reach, end + clocks.reach)
        partners = others.segments[near.start : near.stop]
        timeline = Timeline(
            tuple([round(partner.start - segment.start, 3) for partner in partners]),
            is_latest=segment is leading.segments[-1],
            has_latest_other=near.stop == len(others.segments),
        )
        name = filled(recording.name, segment.fills)
        add(name, segment, [[partner.key for partner in partners], [segment.key]], timeline)

    leading.measure_the_odd(timing.look, timing.size_of)
    for number, alone, seconds in overhangs(others, leading, timing.look):
        segment, is_latest = others.segments[number], number == len(others.segments) - 1
        # A clock that is off makes the first or the last segment of each night seem to overhang.
        is_spare = alone <= min(clocks.reach, _MOST_SPARE * seconds)
        is_spare |= is_latest and _waits_for_next(leading, others.starts[number])
        timeline = Timeline((), is_latest=is_latest, is_spare=is_spare)
        add(without_extension(segment.key), segment, [[segment.key], []], timeline)
    return True


def _waits_for_next(leading: Track, start: float) -> bool:
    """Whether the latest segment ran its usual length, so that what began in it may yet be met."""
    *earlier, latest = leading.starts[-2:]
    end = leading.likely_ends[-1]
    return latest <= start < end and any(end - latest > latest - each - 1 for each in earlier)


def add_overhangs_of_pairs(timing: Timing, draft: Draft) -> None:
    """The same for the clips that are paired by their names."""
    pairs = {
        name: (keys, clocks)
        for name, keys in draft.scenes.items()
        if not (origin := draft.origins.get(name, Origin())).timeline
        and len(keys) == 2
        and all(map(is_clip, keys))
        and (clocks := timing.clocks_of(name, origin)).are_read
    }
    times = timing.look([key for keys, _ in pairs.values() for key in keys])
    for name, ((other, leading), clocks) in pairs.items():
        if other in times and leading in times:
            is_left = overhang_of(times[other], times[leading], clocks.ahead) > SLACK_SECONDS
            if is_left and draft.add_roles(own := without_extension(other), [[other], []]):
                origin = draft.origins.get(name, Origin())
                draft.origins[own] = origin._replace(timeline=Timeline(()))
