"""A thermal segment that is passed through whole, beside the scenes that fuse a part of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from pipelines.output.ledger.table import Row

_SLACK_SECONDS = 0.5


def is_lone_thermal(row: Row) -> bool:
    return bool(row.get("files_per_role") == [1, 0])


def without_repeats(rows: Sequence[Row]) -> Iterator[Row]:
    """Such a row keeps only the tracks that no fused scene has whole, on the visible's clock."""
    fused_from = defaultdict[str, list[Row]](list)
    for row in rows:
        if not is_lone_thermal(row):
            yield row
            for key in row["sources"]:
                fused_from[key].append(row)
    for row in filter(is_lone_thermal, rows):
        yield _beside(row, fused_from[row["sources"][0]])


def _beside(row: Row, fused: Sequence[Row]) -> Row:
    ahead = next(filter(None, (each["clock_offset"] for each in fused)), 0)
    began = row["taken_at"] and row["taken_at"] - timedelta(seconds=ahead)
    spans = []
    for each in fused:
        is_timed = began and each["taken_at"]
        start = (each["taken_at"] - began).total_seconds() if is_timed else ahead
        spans.append((start - _SLACK_SECONDS, start + each["duration"] + _SLACK_SECONDS))

    def is_fused(time: float) -> bool:
        return any(start <= time <= end for start, end in spans)

    tracks = [track for track in row["tracks"] if not all(map(is_fused, track["times"]))]
    return row | {"taken_at": began, "tracks": tracks}
