"""The `{camera}` and `{time}` of a `--source` pattern."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fusion.errors import SettingsError
from pipelines.archive.declared.merging import require_one_camera
from pipelines.archive.draft import Draft, Origin
from pipelines.archive.layouts.recordings import are_counted, segment_at, timed_segment
from pipelines.archive.names.times import HOLE, PathTime, filled, read_time
from pipelines.archive.timelines.segments import Recording, Timing, cut_scenes
from pipelines.archive.timelines.tracks import Segment
from pipelines.formats.kinds import is_clip
from pipelines.times import as_datetime, as_seconds, nearest_pairs, parse_time, usual_tolerance

TIME = r"\{time(?::[^{}]+)?\}"

_REST_OF_A_TIME = r"(?:[0-9TZhms _.:/-]*[0-9Zs])?"
_DIRECTIVES = {
    **dict.fromkeys("ymdHIMS", "[0-9]{1,2}"),
    **dict.fromkeys("bBp", "[A-Za-z]+"),
    **{"Y": "[0-9]{4}", "j": "[0-9]{3}", "f": "[0-9]{1,6}"},
}


class Named(NamedTuple):
    """What a pattern reads in a path."""

    stream: str
    """The name of the scene, with holes for its time if it has a `segment`."""
    camera: str | None = None
    segment: Segment | None = None

    @property
    def scene(self) -> str:
        return filled(self.stream, self.segment.fills) if self.segment else self.stream


def time_regex(placeholder: str, number: int) -> str:
    """For a pattern's `{time}` or `{time:%d%m%y}` with this number. They may be several."""
    if not (layout := _layout_of(placeholder)):
        start = "[0-9]" if number else "(?:(?:19|20)[0-9]{2}|[0-9]{10})"
        return f"(?P<time{number}>{start}{_REST_OF_A_TIME})"
    pieces = re.split("%(.)", layout)
    for unknown in set(pieces[1::2]) - _DIRECTIVES.keys():
        raise SettingsError(
            f"--source: {placeholder} has %{unknown}, which is none of %{' %'.join(_DIRECTIVES)}"
        )
    regex = (_DIRECTIVES[piece] if n % 2 else re.escape(piece) for n, piece in enumerate(pieces))
    return f"(?P<time{number}>{''.join(regex)})"


def named_by(pattern: str, match: re.Match[str], camera: str | None) -> Named | None:
    """None if what stands for the time is no time. `camera` is the one whose pattern it is."""
    key, groups = match.string, match.groupdict()
    camera = camera or groups.get("camera")
    placeholders = re.findall(TIME, pattern) if "time0" in groups else ()
    name = "/".join(filter(None, [camera, groups.get("scene")]))
    if not placeholders:
        found = timed_segment(key, name) if is_clip(key) else None
        return Named(found[0], camera, found[1]) if found else Named(name, camera)

    text = "/".join(groups[f"time{number}"] for number in range(len(placeholders)))
    if any(layouts := list(map(_layout_of, placeholders))):
        try:
            time = PathTime(as_seconds(parse_time(text, "/".join(layouts))), None, ())
        except (ValueError, re.error):
            return None
    elif read := read_time(text):
        time = read
    else:
        return None
    return Named(f"{name}/{HOLE}" if name else HOLE, camera, segment_at(time, key, (text,)))


def join_by_time(
    found: Mapping[str, tuple[str, Named]],
    pattern_of: Mapping[str, str],
    roles: Sequence[str],
    timing: Timing,
    time_tolerance: float | None,
    draft: Draft,
) -> dict[str, str]:
    """Make the scenes of timed clips, and give the name of each other key's scene.

    `found` has the role of each key, and what its pattern read. A timed still takes the name of
    its nearest partner in the last role.
    """
    names = {key: named.scene for key, (_, named) in found.items()}
    streams: dict[tuple[str, str | None, bool], dict[str, list[Segment]]] = defaultdict(
        lambda: {role: [] for role in roles}
    )
    for key, (role, (stream, camera, segment)) in found.items():
        if segment or camera:
            draft.origins[names[key]] = Origin(segment and segment.start - segment.shift, camera)
        if segment and len(roles) == 2:
            streams[stream, camera, is_clip(key)][role].append(segment)

    for (stream, camera, are_clips), by_role in streams.items():
        if are_clips:
            require_one_camera(by_role, pattern_of, timing.look)
        others, leading = by_role.values()
        recording = Recording(stream, others, leading, camera)
        if not (others and leading) or (are_clips and are_counted(recording)):
            continue
        if are_clips and cut_scenes(recording, timing, draft):
            for segment in (*others, *leading):
                del names[segment.key]
        else:
            partners = _nearest(others, leading, time_tolerance)
            names |= {key: names[partner] for key, partner in partners.items()}
    return names


def _nearest(
    others: Sequence[Segment], leading: Sequence[Segment], seconds: float | None
) -> dict[str, str]:
    first, second = ([as_datetime(each.start) for each in own] for own in (others, leading))
    times = set(first), set(second)
    tolerance = usual_tolerance(*times) if seconds is None else seconds
    nearest = dict(nearest_pairs(*times, tolerance))
    key_at = {time: each.key for time, each in zip(second, leading, strict=True)}
    timed = zip(first, others, strict=True)
    return {each.key: key_at[nearest[time]] for time, each in timed if time in nearest}


def _layout_of(placeholder: str) -> str:
    return placeholder[1:-1].partition(":")[2]
