"""What became of each camera's scenes, by the night or the day on which they were taken."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fusion.tasks import INFRARED_VISIBLE
from pipelines.output.runs.deliveries import origins_of
from pipelines.output.runs.summary import Tally
from pipelines.output.runs.tallies import ORIGIN_COLUMNS
from pipelines.report.findings.footage import night_numbers
from pipelines.report.findings.past import MOST_RUNS
from pipelines.report.findings.rows import Rows

DATING_COLUMNS = [*ORIGIN_COLUMNS, "task", "taken_at"]
_EPOCH = date(1970, 1, 1)


class Count(NamedTuple):
    day: date
    """That of the evening, for a camera."""
    camera: str
    scenes: int


def fused_by_day(rows: Rows) -> list[Count]:
    """Of the last days that have any."""
    is_dated = (pc.field("status") == "ok") & pc.field("taken_at").is_valid()
    counts = list(_by_day(rows.read([*DATING_COLUMNS, "status"], is_dated)))
    last = set(sorted({count.day for count in counts})[-MOST_RUNS:])
    return sorted(count for count in counts if count.day in last)


def tallies_by_day(
    fused: list[Count], doubtful: pa.Table, failed: pa.Table
) -> dict[date, dict[str, Tally]]:
    """By day and camera. The tables have a row for each scene that has such a problem now."""
    tallies: dict[date, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    kinds = {"fused": fused, "doubtful": _by_day(doubtful), "failed": _by_day(failed)}
    for kind, counts in kinds.items():
        for day, camera, scenes in counts:
            tallies[day][camera] = replace(tallies[day][camera], **{kind: scenes})
    return {day: dict(tallies[day]) for day in sorted(tallies, reverse=True)[:MOST_RUNS]}


def _by_day(rows: pa.Table) -> Iterator[Count]:
    if not len(rows := rows.filter(pc.field("taken_at").is_valid())):
        return
    days = rows["taken_at"].cast(pa.date32()).cast(pa.int32())
    is_camera = pc.equal(rows["task"], INFRARED_VISIBLE.name)
    days = pc.if_else(is_camera, night_numbers(rows["taken_at"]), days)
    table = pa.table({"day": days, "camera": origins_of(rows), "scene": rows["scene"]})
    counts = table.group_by(["day", "camera"]).aggregate([("scene", "count_distinct")])
    for day, camera, scenes in zip(*counts.to_pydict().values(), strict=True):
        yield Count(_EPOCH + timedelta(day), camera, scenes)
