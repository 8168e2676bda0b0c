"""Bring together the files of one DJI shot, whose cameras stamp it a second or so apart."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pipelines.archive.names.stamps import SECOND, stamps_in
from pipelines.archive.names.vocabulary import ROLE_ALIASES
from pipelines.archive.names.words import words

SHOT = re.compile(r"DJI_(?P<time>[0-9]{14})_(?P<number>[0-9]+)_(?P<camera>[TVWZ])(?![a-z])", re.I)

_TOLERANCE = 3 * SECOND
_ROLE_WORDS = ROLE_ALIASES["infrared"] | ROLE_ALIASES["visible"]


def restamp(keys: Iterable[str]) -> dict[str, str]:
    """Map each visible key that is out of step to its spelling with the thermal file's time.

    Numbers start again with each flight, so the time has to be close as well.
    """
    flights: dict[str, tuple[str, ...]] = {}
    thermal: dict[tuple[tuple[str, ...], str], set[str]] = defaultdict(set)
    visible = []
    for key in keys:
        folder = key.rpartition("/")[0]
        if not (shot := SHOT.search(key, len(folder))):
            continue
        if folder not in flights:
            flights[folder] = tuple(word for word in words(folder) if word not in _ROLE_WORDS)
        if shot["camera"] in "Tt":
            thermal[flights[folder], shot["number"]].add(shot["time"])
        else:
            visible.append((key, flights[folder], shot["number"], *shot.span("time")))

    respelled = {}
    for key, flight, number, start, end in visible:
        own, times = key[start:end], thermal[flight, number]
        close = [] if own in times else [time for time in times if _are_close(time, own)]
        if len(close) == 1:
            respelled[key] = key[:start] + close[0] + key[end:]
    return respelled


def _are_close(first: str, second: str) -> bool:
    times = [stamp.time for stamp in stamps_in(f"{first}/{second}")]
    return len(times) == 2 and abs(times[0] - times[1]) <= _TOLERANCE
