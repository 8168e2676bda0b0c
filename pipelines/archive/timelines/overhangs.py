"""Finding the clips that went on while the leading sensor did not record."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from pipelines.archive.timelines.containers import ClipTimes, Look
from pipelines.archive.timelines.tracks import SLACK_SECONDS, Track

_NEARLY_ALL = 0.9  # Clocks that differ make a segment overlap its partner's neighbours a little.


class _Pause(NamedTuple):
    start: float
    end: float
    is_sure: bool


def overhangs(others: Track, leading: Track, look: Look) -> Iterator[tuple[int, float, float]]:
    """Each such segment of `others`, with its seconds that have no partner, and all its seconds."""
    pauses: dict[int, list[_Pause]] = defaultdict(list)
    for pause in _pauses(leading):
        for number in others.between(pause.start, pause.end):
            pauses[number].append(pause)
    partly = [
        number
        for number, (first, *_) in pauses.items()
        if others.starts[number] < first.start or first.end < others.latest_ends[number]
    ]
    others.measure(partly, look)
    for number, own in sorted(pauses.items()):
        start, end = others.starts[number], others.likely_ends[number]
        alone = [max(min(pause.end, end) - max(pause.start, start), 0) for pause in own]
        is_plain = (s > SLACK_SECONDS and p.is_sure for s, p in zip(alone, own, strict=True))
        if others.has_sure_end(number):
            is_left = any(is_plain) or sum(alone) >= _NEARLY_ALL * (end - start)
        else:  # The last of a night is often short, and then a little cover is all that it needs.
            is_left = own[0].start <= start and end <= own[0].end
        if is_left:
            yield number, sum(alone), end - start


def overhang_of(other: ClipTimes, leading: ClipTimes, ahead: float) -> float:
    """Of a plain pair: its clips start together, unless they meet by their containers' times."""
    start = other.created - leading.created - ahead if other.created and leading.created else None
    if start is None or not -other.seconds < start < leading.seconds:
        start = -ahead
    return max(-start, start + other.seconds - leading.seconds, 0)


def _pauses(track: Track) -> Iterator[_Pause]:
    yield _Pause(-math.inf, track.starts[0], is_sure=True)
    ends, resumptions = accumulate(track.likely_ends, max), [*track.starts[1:], math.inf]
    for number, (end, resumed) in enumerate(zip(ends, resumptions, strict=True)):
        if resumed - end >= 1:
            yield _Pause(end, resumed, track.has_sure_end(number))
