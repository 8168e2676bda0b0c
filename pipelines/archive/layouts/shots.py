"""Bring together the files of one shot, whose cameras stamp it a second or so apart."""

from collections import defaultdict
from collections.abc import Iterable

from pipelines.archive.names.vocabulary import ROLE_ALIASES
from pipelines.readers import identify
from pipelines.readers.interface import Shot
from pipelines.times import stamps_in
from pipelines.words import words

_MOST_SECONDS_APART = 3
_ROLE_WORDS = ROLE_ALIASES["infrared"] | ROLE_ALIASES["visible"]


def shot_of(key: str) -> Shot | None:
    return info.shot if (info := identify(key)) else None


def restamp(keys: Iterable[str]) -> dict[str, str]:
    """Map each visible key that is out of step to its spelling with the thermal file's time.

    Numbers start again with each flight, so the time has to be close as well.
    """
    flights: dict[str, tuple[str, ...]] = {}
    thermal: dict[tuple[tuple[str, ...], str], set[str]] = defaultdict(set)
    visible = []
    for key in keys:
        if not (shot := shot_of(key)):
            continue
        if (folder := key.rpartition("/")[0]) not in flights:
            flights[folder] = tuple(word for word in words(folder) if word not in _ROLE_WORDS)
        if shot.is_thermal:
            thermal[flights[folder], shot.number].add(key[slice(*shot.time_span)])
        else:
            visible.append((key, flights[folder], shot.number, *shot.time_span))

    respelled = {}
    for key, flight, number, start, end in visible:
        own, times = key[start:end], thermal[flight, number]
        close = [] if own in times else [time for time in times if _are_close(time, own)]
        if len(close) == 1:
            respelled[key] = key[:start] + close[0] + key[end:]
    return respelled


def _are_close(first: str, second: str) -> bool:
    times = [stamp.time for stamp in stamps_in(f"{first}/{second}")]
    return len(times) == 2 and abs(times[0] - times[1]).total_seconds() <= _MOST_SECONDS_APART
