"""Which stills are to be watched for events, and with which neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusion.events import context_frames
from pipelines.archive.listing import Archive
from pipelines.config.choices import STILLS
from pipelines.config.lookout import Lookout
from pipelines.formats.kinds import kind_of
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.plan.steps import survey_in
from pipelines.scenes.stills.series import Series, Still
from pipelines.words import natural_order

_READ = ["scene", "camera", "taken_at", "watched", "width", "height", "fingerprint", "output"]
_MOST_PIXELS = 2**26
_FEWEST_AT_ONCE = 200
_UNTIMED_SECONDS = 10.0


def has_unwatched_stills(archive: Archive, output: Output) -> bool:
    return bool(len(_stills(archive, output, pc.field("watched").is_null())))


def series_to_watch(
    archive: Archive, output: Output, lookouts: Mapping[str | None, Lookout]
) -> Iterator[Series]:
    """New stills, and those beside them, whose background they change."""
    cameras = {row["camera"] for row in _stills(archive, output, pc.field("watched").is_null())}
    by_camera = defaultdict[str, dict[str, Row]](dict)
    for row in _stills(archive, output, pc.field("camera").isin(cameras)) if cameras else ():
        if row["watched"] is None or row["scene"] not in by_camera[row["camera"]]:
            by_camera[row["camera"]][row["scene"]] = row
    for camera, by_scene in by_camera.items():
        rows, times, interval = _in_order(list(by_scene.values()))
        gaps = np.diff(times, append=np.inf)
        seconds, reach = np.where(gaps <= 2 * interval, gaps, interval), context_frames(interval)
        for first, stop in _runs([row["watched"] is None for row in rows], reach):
            near = range(max(first - reach, 0), min(stop + reach, len(rows)))
            stills = [_still(rows[n], times[n], seconds[n], archive, output) for n in near]
            wanted = slice(first - near.start, stop - near.start)
            yield Series(stills, wanted, interval, lookouts.get(camera, lookouts[None]))


def _stills(archive: Archive, output: Output, condition: pc.Expression) -> list[Row]:
    """Our own results of cameras' stills, whose sources are at hand. No map is a camera's view."""
    condition &= pc.field("camera").is_valid() & pc.field("crs").is_null()
    condition &= (pc.field("status") == "ok") & (pc.field("task") == output.config.task)
    condition &= pc.starts_with(pc.field("output"), "fused/")
    condition &= pc.multiply(pc.field("width"), pc.field("height")) <= _MOST_PIXELS
    if output.ledger.column("camera").null_count == len(output.ledger.column("scene")):
        return []
    batches = output.ledger.batches([*_READ, "crs", "status", "task"])
    table = pa.concat_tables(pa.table(batch).filter(condition).select(_READ) for batch in batches)
    rows = table.filter(pc.is_in(table["scene"], archive.outline["scene"])).to_pylist()
    return [row for row in rows if kind_of(row["output"]).media == STILLS]


def _in_order(rows: list[Row]) -> tuple[list[Row], np.ndarray, float]:
    """With times in seconds that rise to 0, and the usual step between them."""
    if not all(row["taken_at"] for row in rows):
        rows.sort(key=lambda row: natural_order(row["scene"]))
        return rows, _UNTIMED_SECONDS * np.arange(1 - len(rows), 1), _UNTIMED_SECONDS
    rows.sort(key=lambda row: (row["taken_at"], natural_order(row["scene"])))
    times = np.array([(row["taken_at"] - rows[-1]["taken_at"]).total_seconds() for row in rows])
    steps, apart = np.diff(np.unique(times)), 1e-3 * np.arange(len(rows))
    times = np.maximum.accumulate(times - apart) + apart
    return rows, times, float(np.median(steps)) if len(steps) else _UNTIMED_SECONDS


def _runs(is_new: Sequence[bool], reach: int) -> Iterator[tuple[int, int]]:
    is_near = np.convolve(is_new, np.ones(2 * reach + 1))[reach:-reach] > 0
    edges = np.flatnonzero(np.diff(is_near, prepend=0, append=0))
    most = max(_FEWEST_AT_ONCE, 8 * reach)
    for first, stop in edges.reshape(-1, 2).tolist():
        yield from ((start, min(start + most, stop)) for start in range(first, stop, most))


def _still(row: Row, time: float, seconds: float, archive: Archive, output: Output) -> Still:
    survey = output.surveys.key_with(row["camera"], None, survey_in(row["fingerprint"]))
    shape = row["height"], row["width"]
    return Still(archive.describe(row["scene"]), float(time), float(seconds), shape, survey)
