"""Times, read from any text, and matched. One is a `datetime` with no zone.

It is in UTC where its text names a zone, and else by the clock that wrote it.
"""

import heapq
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1)

# After a dot, any digits are a fraction. Otherwise only milli-, micro- or nanoseconds are.
_FRACTION = r"(?:\.\d{1,9}|[_-]?(?:\d{3}){1,3})?"
_STAMP = re.compile(
    rf"""(?<!\d) (?:
        (?P<date> (?:19|20)\d\d [_.-]? (?:0[1-9]|1[0-2]) [_.-]? [0-3]\d )
        (?: [T_ -]? (?P<clock> [0-2]\d [:_.-]? [0-5]\d [:_.-]? [0-5]\d ) (?P<part>{_FRACTION}) )?
        | (?P<epoch> (?:1[1-9]|2[01])\d{{8}} ) (?P<epoch_part>{_FRACTION})  # from 2004 to 2039
    ) (?!\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_NOT_DIGIT = re.compile(r"\D")


class Stamp(NamedTuple):
    time: datetime
    start: int
    end: int


def parse_time(text: str, layout: str | None = None) -> datetime:
    """From ISO 8601, or from a `layout` as for `strptime`. Any other text raises `ValueError`."""
    time = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text.strip())
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def as_datetime(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def as_seconds(time: datetime) -> float:
    """Since 1970."""
    return (time - _EPOCH).total_seconds()


def stamps_in(text: str, start: int = 0) -> Iterator[Stamp]:
    """Yield each date, date and time, or time since 1970 in `text`, from `start` on."""
    for match in _STAMP.finditer(text, start):
        if not (epoch := match["epoch"]):
            digits = _NOT_DIGIT.sub("", match["date"] + (match["clock"] or "000000"))
        try:
            time = as_datetime(int(epoch)) if epoch else parse_time(f"{digits[:8]}T{digits[8:]}")
        except ValueError:
            continue
        if fraction := (match["part"] or match["epoch_part"] or "").lstrip("._-"):
            time = time.replace(microsecond=int(fraction[:6].ljust(6, "0")))
        yield Stamp(time, *match.span())


def usual_tolerance(*series: Collection[datetime]) -> float:
    """In seconds: half the usual interval of the fastest series, and one at most."""
    intervals = ([late - early for early, late in pairwise(sorted(times))] for times in series)
    return min([1, *(median_low(gaps).total_seconds() / 2 for gaps in intervals if gaps)])


def nearest_pairs(
    first: Collection[datetime], second: Collection[datetime], tolerance: float
) -> Iterator[tuple[datetime, datetime]]:
    """Pair times of `first` with times of `second`, closest first, using each once.

    The closest pair that is left is always adjacent in time, so only neighbours are compared.
    """
    line = sorted([(time, 0) for time in first] + [(time, 1) for time in second])
    before = {index: index - 1 for index in range(len(line))}
    after = {index: index + 1 for index in range(len(line))}
    gaps: list[tuple[timedelta, int, int]] = []

    def consider(left: int, right: int) -> None:
        if left >= 0 and right < len(line) and line[left][1] != line[right][1]:
            heapq.heappush(gaps, (line[right][0] - line[left][0], left, right))

    for left, right in pairwise(range(len(line))):
        consider(left, right)
    while gaps and gaps[0][0].total_seconds() <= tolerance:
        _, left, right = heapq.heappop(gaps)
        if after.get(left) != right:
            continue
        (early, side), (late, _) = line[left], line[right]
        yield (late, early) if side else (early, late)
        outer_left, outer_right = before.pop(left), after.pop(right)
        del after[left], before[right]
        after[outer_left], before[outer_right] = outer_right, outer_left
        consider(outer_left, outer_right)
