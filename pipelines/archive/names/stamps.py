"""Read the time stamps in names, and match two series of them. Times are in nanoseconds."""

import heapq
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

SECOND = 10**9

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
    time: int
    start: int
    end: int


def stamps_in(text: str, start: int = 0) -> Iterator[Stamp]:
    """Yield each date, date and time, or time since 1970 in `text`, from `start` on."""
    for match in _STAMP.finditer(text, start):
        seconds = int(match["epoch"]) if match["epoch"] else _seconds(match["date"], match["clock"])
        if seconds is not None:
            fraction = (match["part"] or match["epoch_part"] or "").lstrip("._-")
            yield Stamp(seconds * SECOND + int(fraction.ljust(9, "0")), *match.span())


def _seconds(date: str, clock: str | None) -> int | None:
    digits = _NOT_DIGIT.sub("", date + (clock or "000000"))
    try:
        moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    except ValueError:
        return None
    return int(moment.replace(tzinfo=UTC).timestamp())


def usual_tolerance(*series: Collection[int]) -> float:
    """Half the usual interval of the fastest series, and a second at most."""
    intervals = ([late - early for early, late in pairwise(sorted(times))] for times in series)
    return min([SECOND, *(median_low(gaps) / 2 for gaps in intervals if gaps)])


def nearest_pairs(
    first: Collection[int], second: Collection[int], tolerance: float
) -> Iterator[tuple[int, int]]:
    """Pair times of `first` with times of `second`, closest first, using each once.

    The closest pair that is left is always adjacent in time, so only neighbours are compared.
    """
    line = sorted([(time, 0) for time in first] + [(time, 1) for time in second])
    before = {index: index - 1 for index in range(len(line))}
    after = {index: index + 1 for index in range(len(line))}
    gaps: list[tuple[int, int, int]] = []

    def consider(left: int, right: int) -> None:
        if left >= 0 and right < len(line) and line[left][1] != line[right][1]:
            heapq.heappush(gaps, (line[right][0] - line[left][0], left, right))

    for left, right in pairwise(range(len(line))):
        consider(left, right)
    while gaps and gaps[0][0] <= tolerance:
        _, left, right = heapq.heappop(gaps)
        if after.get(left) != right:
            continue
        (early, side), (late, _) = line[left], line[right]
        yield (late, early) if side else (early, late)
        outer_left, outer_right = before.pop(left), after.pop(right)
        del after[left], before[right]
        after[outer_left], before[outer_right] = outer_right, outer_left
        consider(outer_left, outer_right)
