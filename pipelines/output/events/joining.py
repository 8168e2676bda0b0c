"""Joining the sightings of a camera's scenes into events, however its footage was cut."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from fusion.sources.masks import Rectangle
from pipelines.config.lookout import Lookout
from pipelines.output.events.lone_thermal import is_lone_thermal
from pipelines.output.ledger.table import Row
from pipelines.scenes.sightings import Sighting, sightings

_PAUSE = timedelta(seconds=5)
_LONGEST_STAY = timedelta(minutes=5)
_LONGEST_BETWEEN_STILLS = timedelta(minutes=2)
_NO_TIME = datetime(1970, 1, 1)  # Stands in for that of a scene that tells none.


class Seen(NamedTuple):
    row: Row
    sighting: Sighting

    def at(self, seconds: float) -> datetime:
        began = self.row["taken_at"] or _NO_TIME + self.row.get("number", 0) * 2 * _PAUSE
        return began + timedelta(seconds=seconds)

    @property
    def start(self) -> datetime:
        return self.at(self.sighting.first.time)

    @property
    def end(self) -> datetime:
        return self.at(self.sighting.last.time)

    def goes_on_in(self, later: "Seen") -> bool:
        """After a short pause, in the next still, or from where it had come to rest."""
        pause = later.start - self.end
        if "number" in self.row:
            return later.row["number"] - self.row["number"] <= 1
        if self.row["is_still"]:
            next_still = timedelta(seconds=1.5 * self.row["duration"])
            if pause <= min(next_still, _LONGEST_BETWEEN_STILLS):
                return True
        is_there = self.sighting.stays and _meet(self.sighting.last.box, later.sighting.first.box)
        return pause <= (_LONGEST_STAY if is_there else _PAUSE)


@dataclass
class Event:
    """A stretch of time in which a camera saw something. People who come together are one."""

    seen: list[Seen]
    """By their starts."""

    @cached_property
    def last(self) -> Seen:
        return max(self.seen, key=lambda each: each.end)

    @cached_property
    def best(self) -> Seen:
        fused = [each for each in self.seen if not is_lone_thermal(each.row)]
        return max(fused or self.seen, key=lambda each: each.sighting.peak.shown)

    @property
    def span(self) -> tuple[datetime, datetime, datetime]:
        """Its start, its peak and its end."""
        return self.seen[0].start, self.best.at(self.best.sighting.peak.time), self.last.end

    @property
    def scenes(self) -> dict[str, Seen]:
        return {each.row["scene"]: each for each in self.seen}

    def columns(self) -> Row:
        first, best = self.seen[0], self.best
        times = zip(("start", "peak_at", "end"), self.span, strict=True)
        return {name: first.row["taken_at"] and time for name, time in times} | {
            "camera": first.row["camera"],
            "scenes": list(self.scenes),
            "box": list(best.sighting.peak.box),
            "score": round(max(each.sighting.score for each in self.seen), 2),
            "label": best.row["label"],
            "offset": first.sighting.first.time,
        }


def join_events(rows: Iterable[Row], lookout_of: Callable[[str | None], Lookout]) -> list[Event]:
    """From one row of each scene.

    A scene without a camera or a time is joined with no other, unless it is a still, and its row
    has its `number` in its camera's series.
    """
    series = defaultdict[tuple[str, str], list[Seen]](list)
    for row in rows:
        is_timed = row["camera"] and row["taken_at"]
        alone = "" if is_timed else "/" if "number" in row else row["scene"]
        # Zones and sizes are in the visible's pixels, and might hide anyone in the thermal's.
        lookout = Lookout() if is_lone_thermal(row) else lookout_of(row["camera"])
        own = sightings(row["tracks"], lookout)
        series[row["camera"] or "", alone] += (Seen(row, each) for each in own)
    return [event for key in sorted(series) for event in _joined(series[key])]


def _joined(seen: list[Seen]) -> Iterator[Event]:
    together: list[Seen] = []
    last = None
    for each in sorted(seen, key=lambda each: each.start):
        if last and not last.goes_on_in(each):
            yield Event(together)
            together, last = [], None
        together.append(each)
        last = each if last is None or each.end > last.end else last
    if together:
        yield Event(together)


def _meet(one: Rectangle, other: Rectangle) -> bool:
    return max(one.x, other.x) <= min(one.x + one.width, other.x + other.width) and max(
        one.y, other.y
    ) <= min(one.y + one.height, other.y + other.height)
