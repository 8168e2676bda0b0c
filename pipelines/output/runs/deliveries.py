"""Noticing a camera or a satellite that has stopped delivering, or delivers only one sensor."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.output.runs.summary import Delivery, RunSummary

WHOLE_ARCHIVE = "the archive"
_REMEMBERED = 10
_LEAST_HOURS, _SLACK_HOURS = 20, 2  # A rerun is no new night, and jobs start a little early.
_DATED = re.compile(r"\d{4}|^\d+$")


def origins_of(rows: pa.Table | pa.RecordBatch) -> pa.Array:
    """For each `scene`: its `camera` or its `sensor`, or else its folder."""
    names = pc.coalesce(rows["camera"], rows["sensor"])
    if not names.null_count:
        return names
    folders = pc.replace_substring_regex(rows["scene"], "/?[^/]*$", "")
    distinct = pc.unique(folders)
    undated = pa.array(list(map(_undated, distinct.to_pylist())), pa.string())
    return pc.coalesce(names, undated.take(pc.index_in(folders, distinct)))


def note_deliveries(
    summary: RunSummary,
    previous: RunSummary | None,
    scenes: pa.Table,
    is_new: pa.ChunkedArray,
    *,
    is_whole: bool,
    forgets: bool,
) -> None:
    """Only a run over the whole archive can tell that a camera brought nothing.

    With `forgets`, cameras that have no scene left are no longer waited for.
    """
    earlier, now = previous.deliveries if previous else {}, summary.started_at
    new: Counter[str] = Counter()
    known = {name: replace(delivery, scenes=0) for name, delivery in earlier.items()}
    present: dict[str, bool] = {}
    kinds = pa.table(
        {"name": origins_of(scenes), "new": is_new, "named": scenes["camera"].is_valid()}
    )
    kinds = kinds.group_by(kinds.schema.names).aggregate([([], "count_all")])
    for name, is_fresh, is_named, count in zip(*kinds.to_pydict().values(), strict=True):
        present[name] = is_named
        if is_fresh:
            new[name] += count
        elif name not in known:
            known[name] = Delivery(previous.started_at if previous else now, is_named=present[name])
    if forgets and is_whole:
        known = {name: delivery for name, delivery in known.items() if name in present}

    for name in known.keys() - new.keys() if new and is_whole else ():
        known[name].missed += 1
    for name, count in new.items():
        delivery = Delivery(now, count, is_named=present[name])
        if last := known.get(name):
            delivery.gaps = [*last.gaps, last.missed][-_REMEMBERED:]
            delivery.hours = [*last.hours, round(_hours(last.last_at, now), 2)][-_REMEMBERED:]
        known[name] = delivery
    summary.deliveries = dict(sorted(known.items()))
    summary.partnerless = _partnerless(summary, previous) if previous else {}
    overdue = (name for name, delivery in summary.deliveries.items() if _is_overdue(delivery, now))
    summary.silent = [name for name in overdue if name not in summary.partnerless]


def _is_overdue(delivery: Delivery, now: str) -> bool:
    """By its own habit: it has missed more runs than it usually does, or its usual time is up."""
    if not (delivery.is_named or delivery.gaps):
        return False
    if delivery.missed > median(delivery.gaps or [0]):
        return True
    usual = median(delivery.hours) - _SLACK_HOURS if delivery.hours else float("inf")
    return _hours(delivery.last_at, now) > max(usual, _LEAST_HOURS)


def _partnerless(summary: RunSummary, previous: RunSummary) -> dict[str, int]:
    """A camera stays named until it delivers a scene, or has no unpaired file left."""
    cameras = summary.deliveries
    by_key = {key: _camera_of(key, cameras) for key in summary.unpaired.keys() - summary.skipped}
    counts = Counter(camera for key, camera in by_key.items() if key not in previous.unpaired)
    left = Counter(by_key.values())
    for camera, count in previous.partnerless.items():
        if left[camera] and not (camera in cameras and cameras[camera].scenes):
            counts[camera] = min(counts[camera] + count, left[camera])
    return dict(sorted(counts.items()))


def _camera_of(key: str, cameras: Collection[str]) -> str:
    """The camera whose name stands in a file's path; or else the file's folder."""
    for name in sorted(cameras, key=len, reverse=True):
        if _as_word(name).search(key) or fnmatchcase(key, name):
            return name
    return WHOLE_ARCHIVE if WHOLE_ARCHIVE in cameras else _undated(key.rpartition("/")[0])


@lru_cache(maxsize=4096)
def _as_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")


@lru_cache(maxsize=4096)
def _undated(folder: str) -> str:
    return "/".join(part for part in folder.split("/") if not _DATED.search(part)) or WHOLE_ARCHIVE


def _hours(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() / 3600
