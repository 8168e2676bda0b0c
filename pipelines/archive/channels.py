"""Proposing the tables of cameras, for a recorder whose names say only the numbers of channels."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fusion.errors import NightfuseError
from pipelines.archive.layouts.recordings import timed_segment
from pipelines.archive.names.images import source_kind
from pipelines.archive.names.times import filled
from pipelines.archive.timelines.tracks import Segment
from pipelines.formats.kinds import is_clip
from pipelines.storage import File
from pipelines.words import natural_order, shape_of, without_extension

_MOST_CHANNELS = 128
_SEGMENTS_TRIED = 3
_MOST_TINT = 2  # By so many levels, hues vary in a grey picture that was coded in colour.
_TIME_TEXT = re.compile(r"[0-9TZhms _.:/-]*[0-9Zs]")


class Channel(NamedTuple):
    pattern: str
    width: int
    height: int
    is_colour: bool

    @property
    def richness(self) -> tuple[int, bool]:
        """A thermal sensor has fewer pixels. At night, the visible one has no colour either."""
        return self.width * self.height, self.is_colour

    def __str__(self) -> str:
        return f"{self.width}x{self.height}, {'in colour' if self.is_colour else 'grey'}"


def camera_tables(roles: Sequence[str], cameras: Iterable[Sequence[tuple[str, str]]]) -> list[str]:
    """Lines of TOML. A camera has a pattern for each role, with a remark that may be empty."""
    lines = []
    for number, sources in enumerate(cameras, 1):
        lines += ["", f'[cameras."camera{number}"]']
        for role, (pattern, remark) in zip(roles, sources, strict=True):
            lines += [f"source.{role} = {json.dumps(pattern, ensure_ascii=False)}"]
            lines[-1] += f"  # {remark}" if remark else ""
    return lines


def proposed_tables(
    keys: Iterable[str], roles: Sequence[str], file_of: Callable[[str], File]
) -> list[str]:
    """From one segment of each channel."""
    streams: dict[str, list[Segment]] = defaultdict(list)
    for key in filter(source_kind, filter(is_clip, keys)):
        if found := timed_segment(key, without_extension(key)):
            streams[found[0]].append(found[1])
    families: dict[str, list[str]] = defaultdict(list)
    for hollow in sorted(streams, key=natural_order)[:_MOST_CHANNELS]:
        families[re.sub("0+", "0", shape_of(hollow))].append(hollow)
    cameras = []
    for family in (family for family in families.values() if len(family) > 1):
        channels = (_channel(hollow, sorted(streams[hollow]), file_of) for hollow in family)
        cameras += _partners(list(filter(None, channels)))
    described = [[(each.pattern, str(each)) for each in camera] for camera in cameras]
    return camera_tables(roles, described)


def _partners(channels: list[Channel]) -> list[tuple[Channel, Channel]]:
    """Each thermal channel, with the visible one that has its place in the order of the numbers."""
    if len(channels) < 2:
        return []
    ranked = sorted(channel.richness for channel in channels)
    poorer, richer = ranked[len(ranked) // 2 - 1 : len(ranked) // 2 + 1]
    thermal = [each for each in channels if each.richness < richer] if poorer < richer else []
    thermal = thermal or [each for each in channels if each.richness == ranked[0] < ranked[-1]]
    thermal = thermal or channels[1::2]  # A camera of two sensors has the visible one first.
    visible = [each for each in channels if each not in thermal]
    if len(visible) == len(thermal):
        return list(zip(thermal, visible, strict=True))
    partners = []
    for own in thermal[: len(visible)]:
        place = channels.index(own) - 0.5
        visible.sort(key=lambda other: abs(channels.index(other) - place))
        partners.append((own, visible.pop(0)))
    return partners


def _channel(
    hollow: str, segments: Sequence[Segment], file_of: Callable[[str], File]
) -> Channel | None:
    from pipelines.formats.clips import Clip  # FFmpeg is slow to import.
    from pipelines.formats.clips.pictures import rgb_of

    for segment in segments[:_SEGMENTS_TRIED]:
        try:
            [frame] = Clip(file_of(segment.key)).frames_at([0])
        except NightfuseError:
            continue
        has_hue = bool(
            np.diff(rgb_of(frame).astype(np.float32)).std(axis=(0, 1)).max() > _MOST_TINT
        )
        return Channel(_pattern(hollow, segment), frame.width, frame.height, has_hue)
    return None


def _pattern(hollow: str, segment: Segment) -> str:
    marks = ["{time}" if _TIME_TEXT.fullmatch(fill) else "{time}*" for fill in segment.fills]
    return filled(hollow, marks) + segment.key[segment.key.rfind(".") :]
