"""Each camera's nights, from noon to noon: its events, and when it saw and did not see."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusion.events import Watched
from fusion.tasks import INFRARED_VISIBLE
from pipelines.formats.kinds import kind_of
from pipelines.output.ledger.table import Row
from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.tallies import ORIGIN_COLUMNS
from pipelines.report.findings.columns import Values, groups_of
from pipelines.report.findings.rows import Rows
from pipelines.report.findings.spans import Span, joined, length_of, without
from pipelines.words import natural_order

DAY = 86_400
_NOON = datetime(1970, 1, 1, 12)
_COLUMNS = "status taken_at duration watched unseen telling_at run output width height task"
_FAILED, _NOT_YET = "failed", "not-yet"
_REASONS = {
    Watched.YES: "the thermal was blank, missing or turning",
    Watched.NO_THERMAL: "there was no thermal picture",
    Watched.CAMERA_MOVES: "the camera moves",
    Watched.ALONE: "a still had no others to compare it with",
    _FAILED: "a scene failed",
    _NOT_YET: "no run has looked through it yet",
}


class Event(NamedTuple):
    row: Row
    """Of `events.parquet`."""
    span: Span | None
    shape: tuple[int, int] | None
    """The width and height of its picture."""


@dataclass
class Lane:
    """One camera's night. Times are seconds after its noon."""

    events: list[Event] = field(default_factory=list)
    seen: list[Span] = field(default_factory=list)
    unseen: list[Span] = field(default_factory=list)
    """Footage in which nothing could have been found."""
    reasons: list[str] = field(default_factory=list)
    """For that."""
    watched: Counter[str] = field(default_factory=Counter)
    """The scenes that were, by their kind of media."""

    @property
    def seen_seconds(self) -> float:
        return length_of(self.seen)

    @property
    def extent(self) -> Span:
        spans = self.seen + self.unseen
        return min(start for start, _ in spans), max(end for _, end in spans)

    @property
    def missed_seconds(self) -> float:
        """Between its first footage and its last."""
        return length_of([self.extent]) - self.seen_seconds


class Night(NamedTuple):
    day: date | None
    """On whose noon it begins. None stands for the scenes that tell no time."""
    lanes: dict[str, Lane]
    empty_before: int = 0
    """The nights just before it of which there is nothing."""

    @property
    def events(self) -> int:
        return sum(len(lane.events) for lane in self.lanes.values())

    @property
    def in_order(self) -> list[tuple[str, Event]]:
        """The events of all cameras."""
        each = ((camera, event) for camera, lane in self.lanes.items() for event in lane.events)
        return sorted(each, key=lambda pair: pair[1].span or (0, 0))


def night_numbers(taken_at: pa.ChunkedArray) -> pa.ChunkedArray:
    """In days since 1970, of the noon before."""
    return pc.floor(pc.divide(_seconds(taken_at), DAY)).cast(pa.int32())


def nights_of(rows: Rows, events: pa.Table, listed_until: str) -> list[Night]:
    """The newest first. `events` lacks what moved in the rows of runs after `listed_until`."""
    if not len(footage := _footage(rows, listed_until)):
        return []
    lanes: dict[int | None, dict[str, Lane]] = defaultdict(lambda: defaultdict(Lane))
    number: int | None
    for camera, positions in groups_of(footage, "origin").items():
        own = footage.take(positions)
        timed = own.filter(pc.field("start").is_valid())
        seen = joined(_seen(timed.filter(pc.field("state") == Watched.YES.value)))
        for number, span in _by_night(seen):
            lanes[number][camera].seen.append(span)
        for number, span in _by_night(without(joined(_spans(timed)), seen)):
            lanes[number][camera].unseen.append(span)
        for number, state, is_partial, result, count in _states(own):
            if state == Watched.YES:
                lanes[number][camera].watched[kind_of(result).media] += count
            if number is not None and (state != Watched.YES or is_partial):
                lanes[number][camera].reasons.append(_REASONS.get(state, state))
    for number, camera, event in _placed(events, footage):
        lanes[number][camera].events.append(event)
    return _in_order(lanes)


def _footage(rows: Rows, listed_until: str) -> pa.Table:
    """The rows of the cameras that are watched, each with its `state`."""
    watched = rows.read([*ORIGIN_COLUMNS, "watched"], pc.field("watched") != Watched.ALONE.value)
    if not len(watched):
        return watched
    is_footage = pc.field("status").isin(["ok", _FAILED]) & (
        pc.field("task") == INFRARED_VISIBLE.name
    )
    table = rows.read([*ORIGIN_COLUMNS, *_COLUMNS.split()], is_footage)
    is_unlisted = pc.and_(table["telling_at"].is_valid(), pc.greater(table["run"], listed_until))
    state = pc.if_else(is_unlisted, _NOT_YET, table["watched"].fill_null(_NOT_YET))
    more = {
        "origin": origins_of(table),
        "start": _seconds(table["taken_at"]),
        "night": night_numbers(table["taken_at"]),
        "state": pc.if_else(pc.equal(table["status"], _FAILED), _FAILED, state),
    }
    for name, column in more.items():
        table = table.append_column(name, column)
    # Another tool's results are never watched, and an added method's may not be yet.
    is_seen = pc.field("state") == Watched.YES.value
    seen = table.select(["scene", "state"]).filter(is_seen)["scene"].combine_chunks()
    table = table.filter(is_seen | ~pc.field("scene").isin(seen))
    return table.filter(pc.field("origin").isin(pc.unique(origins_of(watched))))


def _seconds(taken_at: pa.ChunkedArray) -> pa.ChunkedArray:
    since = pc.subtract(taken_at, pa.scalar(_NOON, taken_at.type)).cast(pa.int64())
    return pc.divide(since.cast(pa.float64(), safe=False), 1e6)


def _spans(footage: pa.Table) -> Values:
    """A scene that failed is only a moment, since nobody knows how long it is."""
    starts, seconds = footage["start"].to_numpy(), footage["duration"].fill_null(1).to_numpy()
    return np.column_stack([starts, starts + seconds])


def _seen(footage: pa.Table) -> Values:
    """Each row is cut by its own gaps alone: another may have seen what it has not."""
    spans, is_cut = _spans(footage), _has_gaps(footage)
    cut = zip(spans[is_cut.to_numpy()], footage["unseen"].filter(is_cut).to_pylist(), strict=True)
    pieces = [without([(start, end)], joined(start + np.array(gaps))) for (start, end), gaps in cut]
    return np.vstack([spans[~is_cut.to_numpy()], *filter(None, pieces)])


def _has_gaps(footage: pa.Table) -> pa.ChunkedArray:
    return pc.greater(pc.list_value_length(footage["unseen"]).fill_null(0), 0)


def _by_night(spans: list[Span]) -> Iterator[tuple[int, Span]]:
    for start, end in spans:
        for number in range(int(start // DAY), max(-int(-end // DAY), int(start // DAY) + 1)):
            noon = number * DAY
            yield number, (round(max(start - noon, 0), 1), round(min(end - noon, DAY), 1))


def _states(footage: pa.Table) -> Iterator[tuple[int | None, str, bool, str, int]]:
    """For each night and state: whether some of it is unseen, a result, and how many scenes."""
    footage = footage.append_column("gaps", _has_gaps(footage))
    groups = footage.group_by(["night", "state"], use_threads=False)
    found = groups.aggregate([("gaps", "any"), ("output", "min"), ("scene", "count_distinct")])
    yield from zip(*found.to_pydict().values(), strict=True)


def _placed(events: pa.Table, footage: pa.Table) -> Iterator[tuple[int | None, str, Event]]:
    """One that lasts over noon is in both nights."""
    firsts = pc.list_element(events["scenes"], 0)
    places = pc.index_in(firsts, footage["scene"])
    scenes = footage.select(["origin", "width", "height"]).take(places).to_pylist()
    for row, scene in zip(events.to_pylist(), scenes, strict=True):
        if not (camera := scene["origin"]):
            continue  # Its scene was withdrawn or has failed since.
        shape = scene["width"] and (scene["width"], scene["height"])
        if row["start"] is None:
            yield None, camera, Event(row, None, shape)
            continue
        start, end = ((row[name] - _NOON).total_seconds() for name in ("start", "end"))
        for number, span in _by_night([(start, end)]):
            yield number, camera, Event(row, span, shape)


def _in_order(lanes: dict[int | None, dict[str, Lane]]) -> list[Night]:
    """From its first night on, a camera has a lane in each, though it may be empty."""
    nights, cameras, last = [], set[str](), None
    for number in sorted(number for number in lanes if number is not None):
        cameras |= lanes[number].keys()
        own = {camera: lanes[number][camera] for camera in sorted(cameras, key=natural_order)}
        empty = 0 if last is None else number - last - 1
        nights.append(Night((_NOON + timedelta(number)).date(), own, empty))
        last = number
    untimed = [Night(None, dict(sorted(lanes[None].items())))] if lanes.get(None) else []
    return nights[::-1] + untimed
