"""When a path says that its file was taken. Times are seconds since 1970, in no time zone."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipelines.readers import readers
from pipelines.times import Stamp, as_datetime, as_seconds, parse_time, stamps_in

Span = tuple[int, int]

HOLE = "\ue000"
"""Stands for a part of a path that tells the time. It is neither a word nor a separator."""

_HOUR, _DAY = 3600, 86400
_MAY_TELL = re.compile(r"(?:19|20)\d\d|\d{10}")
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?([0-3]\d)"
    r"(?:[T_ -]?(?P<hour>[01]\d|2[0-3])(?=/))?(?:[AP]M(?=/))?(?!\d)",
    re.ASCII,
)
_HOUR_FOLDER = re.compile(r"(?<=/)(?:[01]\d|2[0-3])(?=/)", re.ASCII)
_TIME_OF_DAY = r"([01]\d|2[0-3])[-_.:h]?([0-5]\d)[-_.:m]?([0-5]\d)s?"
_CLOCK = re.compile(
    rf"(?<!\d){_TIME_OF_DAY}(?:[._](\d{{3}}))?(?:[-_~]{_TIME_OF_DAY})?(?!\d)", re.ASCII
)
_TWO_FIELDS = re.compile(r"(?<!\d)([0-5]\d)[-_.:hm]([0-5]\d)(?!\d)", re.ASCII)
_FRACTION_OR_END = re.compile(r"(?<=\d\d)[-_]([01]\d|2[0-3])([0-5]\d)([0-5]\d)\Z", re.ASCII)
_AFTER_TIME = re.compile("|".join(filter(None, (r.after_time for r in readers().values()))))
_COUNTER = re.compile(r"\d{3}")


class PathTime(NamedTuple):
    start: float
    end: float | None
    spans: tuple[Span, ...]
    """The parts of the path that tell it."""
    has_clock: bool = True
    """Whether the file's own time of day is known, and not just a date that it shares."""
    shift: float = 0
    """From `start` to UTC, where the name gives both."""
    tag: str = ""
    """What stands beside the time, and may be the file's own or else its camera's."""


def read_time(path: str, *, may_be_counter: bool = False) -> PathTime | None:
    """The time in a path without its extension: all in the name, or spread over its folders.

    Where a name `may_be_counter`, six bare digits under a dated folder are not a time of day.
    """
    if not _MAY_TELL.search(path):
        return None
    name_at = path.rfind("/") + 1
    if found := _full_stamp(path, name_at):
        return _with_folders(found, path, name_at)
    dates = [(date, day) for date in _DATE.finditer(path) if (day := _day_of(date)) is not None]
    if dates and (found := _date_then_clock(path, *dates[-1], may_be_counter)):
        return _with_folders(found, path, name_at)
    if (found := _full_stamp(path, 0)) and not (dates and dates[-1][0]["hour"]):
        is_own = not _COUNTER.search(path, name_at)
        return _with_folders(found, path, name_at)._replace(has_clock=is_own)
    if not dates:
        return None
    date, day = dates[-1]
    return PathTime(day + _HOUR * int(date["hour"] or 0), None, (date.span(),), has_clock=False)


def hollowed(path: str, spans: Iterable[Span]) -> tuple[str, tuple[str, ...]]:
    """The path with a `HOLE` for each span, and what stood there."""
    edges = [0, *(edge for span in spans for edge in span), len(path)]
    pieces = [path[edges[n] : edges[n + 1]] for n in range(len(edges) - 1)]
    return HOLE.join(pieces[::2]), tuple(pieces[1::2])


def filled(hollow: str, fills: Sequence[str]) -> str:
    pieces = hollow.split(HOLE)
    return "".join(map("".join, zip(pieces, [*fills, ""], strict=False)))


def _full_stamp(path: str, start_at: int) -> PathTime | None:
    """A date with its time of day, which that of the file's end may follow."""
    stamps = [stamp for stamp in stamps_in(path, start_at) if _has_clock(path, stamp)]
    if not stamps:
        return None
    first, start = stamps[0], as_seconds(stamps[0].time)
    if len(stamps) > 1 and (second := stamps[1]).start - first.end <= 3:
        both, other = ((first.start, second.end),), as_seconds(second.time)
        if not _is_epoch(path, first) and _is_epoch(path, second):
            return PathTime(start, None, both, shift=other - start)
        if other > start:
            return PathTime(start, other, both)
    if _AFTER_TIME.match(path, cut := first.end - len("_000")):  # No milliseconds, then.
        return PathTime(int(start), None, ((first.start, cut),))
    if clock := _FRACTION_OR_END.search(path, first.start + 14, first.end):
        end = _next_time(int(start), clock.groups())
        if end - start <= _HOUR:
            return PathTime(int(start), end, ((first.start, first.end),))
    return PathTime(start, None, ((first.start, first.end),))


def _has_clock(path: str, stamp: Stamp) -> bool:
    text = path[stamp.start : stamp.end]
    return len(text) > len("2026-12-25") or (len(text) > len("20261225") and text.isdigit())


def _is_epoch(path: str, stamp: Stamp) -> bool:
    return path.startswith(str(int(as_seconds(stamp.time))), stamp.start)


def _day_of(date: re.Match[str]) -> float | None:
    try:
        return as_seconds(parse_time("".join(date.group(1, 2, 3))))
    except ValueError:
        return None


def _date_then_clock(
    path: str, date: re.Match[str], day: float, may_be_counter: bool
) -> PathTime | None:
    """The name gives the time of day; or, in the folder of an hour, the minute and the second."""
    name_at = max(path.rfind("/") + 1, date.end())
    if clock := _CLOCK.search(path, name_at):
        if may_be_counter and clock[0].isdigit():
            return None
        start = _next_time(day, clock.group(1, 2, 3)) + int(clock[4] or 0) / 1000
        end = _next_time(int(start), clock.group(5, 6, 7)) if clock[5] else None
    elif clock := _TWO_FIELDS.search(path, name_at):
        hour = date["hour"] or next(iter(_HOUR_FOLDER.findall(path, date.end())), None)
        fields = (hour, *clock.groups()) if hour else (*clock.groups(), "0")
        if int(fields[0]) >= 24:
            return None
        start, end = _next_time(day, fields), None
    else:
        return None
    return PathTime(start, end, (date.span(), clock.span()))


def _next_time(earliest: float, clock: Sequence[str]) -> float:
    """When a clock next shows these hours, minutes and seconds."""
    hours, minutes, seconds = map(int, clock)
    return earliest + (_HOUR * hours + 60 * minutes + seconds - earliest) % _DAY


def _with_folders(found: PathTime, path: str, name_at: int) -> PathTime:
    """Also the folders that repeat the time, so that all of a sensor's paths are otherwise one."""
    spans, tag = list(found.spans), ""
    if tags := _AFTER_TIME.match(path, spans[-1][1]):
        spans[-1], tag = (spans[-1][0], tags.end()), tags["serial"] or tags["own"] or ""
    repeats, serial = _times_of_folders(path[:name_at], int(found.start // _HOUR))
    for start, end in repeats:
        if all(end <= other_start or other_end <= start for other_start, other_end in spans):
            spans.append((start, end))
    return found._replace(spans=tuple(sorted(spans)), tag=serial or tag)


@lru_cache(maxsize=4096)
def _times_of_folders(folders: str, hour: int) -> tuple[list[Span], str]:
    """For a file of that hour since 1970; and a camera's serial number, if it follows one."""
    moment, stamps, serial = as_datetime(hour * _HOUR), [], ""
    own_hours = {moment.hour}
    for began, start, end in (stamp for stamp in stamps_in(folders) if _has_clock(folders, stamp)):
        if tags := _AFTER_TIME.search(folders, start, folders.index("/", end)):
            end, serial = tags.end(), tags["serial"] or serial
        stamps.append((start, end))
        own_hours.add(began.hour)
    dates = [date.span() for date in _DATE.finditer(folders)]
    month = re.finditer(rf"(?<![^/]){moment.year}(?:[-_./]?{moment.month:02d})?(?=/)", folders)
    hours = _HOUR_FOLDER.finditer(folders, dates[0][1]) if dates else ()
    own_hour = [each.span() for each in hours if int(each[0]) in own_hours][:1]
    return [*stamps, *dates, *(each.span() for each in month), *own_hour], serial
