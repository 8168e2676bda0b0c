"""Keeping the events in step with the ledger.

They are a function of its rows and of the cameras' lookouts, and of nothing that a run did. So a
killed run leaves the rest to the next, and nothing can be doubled.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.config.lookout import Lookout
from pipelines.digests import digest_of
from pipelines.formats.kinds import kind_of
from pipelines.output.events.joining import Event, Seen, join_events
from pipelines.output.events.lone_thermal import is_lone_thermal, without_repeats
from pipelines.output.events.names import PREVIEW_KEY, named, preview_keys
from pipelines.output.events.table import EVENTS_KEY, publish_events, read_events
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.output.runs.summary import RunSummary
from pipelines.scenes.previews import Cut, Preview
from pipelines.storage import Stored
from pipelines.words import natural_order

_FACT = "events"
_NAMING = "scene", "label", "camera", "taken_at", "output", "output_version", "run"
_PLACING = "duration", "sources", "files_per_role", "clock_offset"
_LEAD, _LONGEST_CLIP = timedelta(seconds=2), timedelta(seconds=30)
_MOST_STILLS = 60


class Events:
    """`lookouts` go by camera, and the one under None is for all others."""

    def __init__(
        self, ledger: Ledger, files: Mapping[str, Stored], lookouts: Mapping[str | None, Lookout]
    ) -> None:
        self._ledger, self._files, self._lookouts = ledger, files, lookouts

    @property
    def is_behind(self) -> bool:
        if not (fact := self._ledger.facts.get(_FACT)):
            return self._ledger.column("watched").null_count < len(self._ledger.column("scene"))
        table = self._files.get(EVENTS_KEY)
        return bool(fact["state"] != self._state(table and table.version, self._previews_there))

    def rows(self, run: str) -> tuple[list[Row], list[Preview]]:
        """The table as it should be, and the previews that are to be cut for it."""
        events = join_events(self._scenes(), self._lookout)
        is_ours = _FACT in self._ledger.facts
        earlier = read_events(self._ledger.store, may_be_damaged=is_ours).to_pylist()
        rows, lacking = named([event.columns() for event in events], earlier, run), []
        for row, event in zip(rows, events, strict=True):
            preview = self._preview(row["event"], event)
            if not {preview.picture, preview.clip} <= self._previews_there:
                if not all(self._is_there(seen.row, run) for seen in event.seen):
                    continue
                lacking.append(preview)
            row |= {"picture": preview.picture, "clip": preview.clip}
        return rows, lacking

    def publish(self, rows: list[Row], uncut: Collection[str]) -> None:
        """Once the previews are. The next run tries again those whose clips are `uncut`."""
        for row in rows:
            if row.get("clip") in uncut:
                del row["picture"], row["clip"]
        version = publish_events(self._ledger.store, rows)
        wanted = {row[name] for row in rows for name in ("picture", "clip") if name in row}
        self._ledger.store.delete_all(self._previews_there - wanted)
        fact = {"count": len(rows), "latest": max((row["run"] for row in rows), default="")}
        self._ledger.remember(
            _FACT, fact | {"state": None if uncut else self._state(version, wanted)}
        )

    def _state(self, version: str | None, previews: Collection[str]) -> str:
        rows = self._sighted(["scene", "label", "camera", "output_version", "run"]).to_pydict()
        lookouts = sorted((camera or "", own) for camera, own in self._lookouts.items())
        return digest_of([version, rows, lookouts, sorted(previews)])

    def _is_there(self, row: Row, run: str) -> bool:
        """Users delete old results, and the files were listed before this run made its own."""
        stored = self._files.get(row["output"])
        return bool(row["run"] == run or (stored and stored.version == row["output_version"]))

    @cached_property
    def _previews_there(self) -> set[str]:
        return set(filter(PREVIEW_KEY.fullmatch, self._files))

    def _lookout(self, camera: str | None) -> Lookout:
        return self._lookouts.get(camera, self._lookouts[None])

    def _sighted(self, columns: Sequence[str]) -> pa.Table:
        """The good rows in which something moved."""
        has_moved = (pc.list_value_length(pc.field("tracks")) > 0) & (pc.field("status") == "ok")
        batches = self._ledger.batches([*{*columns, "status", "tracks"}])
        kept = (pa.table(batch).filter(has_moved).select(columns) for batch in batches)
        return pa.concat_tables([self._ledger.schema.empty_table().select(columns), *kept])

    def _scenes(self) -> list[Row]:
        """One row for each: of a whole result, and under the label that the most scenes have."""
        counts = Counter(self._ledger.column("label").to_pylist())
        rows = self._sighted([*_NAMING, *_PLACING, "excerpts", "tracks"]).to_pylist()
        rows.sort(key=lambda row: (row["excerpts"] is None, counts[row["label"]]))
        best = {row["scene"]: row for row in rows}
        for row in best.values():
            row["is_still"] = kind_of(row["output"]).media == "stills"
        if untimed := [row for row in best.values() if row["is_still"] and not row["taken_at"]]:
            names = sorted(self._ledger.column("scene").unique().to_pylist(), key=natural_order)
            numbers = {name: number for number, name in enumerate(names)}
            for row in untimed:
                row["number"] = numbers[row["scene"]]
        return list(without_repeats([*best.values()]))

    def _preview(self, name: str, event: Event) -> Preview:
        peak = event.best.sighting.peak.time
        cuts = list(self._cuts(event))
        best = self._cut(event.best.row, peak, peak)
        return Preview(cuts, best, *preview_keys(name, [best, *cuts]))

    def _cuts(self, event: Event) -> Iterator[Cut]:
        """All of a short event, and of a long one the part around its peak."""
        if event.best.row["is_still"]:
            rows = [seen.row for seen in event.scenes.values()]
            first = max(
                min(rows.index(event.best.row) - _MOST_STILLS // 2, len(rows) - _MOST_STILLS), 0
            )
            yield from (
                self._cut(row, 0, row["duration"] or 1) for row in rows[first:][:_MOST_STILLS]
            )
            return
        start, peak, end = event.span
        start = max(start - _LEAD, min(peak - _LONGEST_CLIP / 2, end + _LEAD - _LONGEST_CLIP))
        end = min(end + _LEAD, start + _LONGEST_CLIP)
        for since, until, seen in sorted(_shown(event, start, end), key=lambda part: part[0]):
            yield self._cut(seen.row, *((t - seen.at(0)).total_seconds() for t in (since, until)))

    def _cut(self, row: Row, start: float, end: float) -> Cut:
        return Cut(row["output"], row["output_version"], round(start, 2), round(end, 2))


def _shown(
    event: Event, start: datetime, end: datetime
) -> Iterator[tuple[datetime, datetime, Seen]]:
    """Which scene shows which part. The thermal alone shows only what none has fused."""
    spans = [
        (max(seen.at(0), start), min(seen.at(seen.row["duration"]), end), seen)
        for seen in event.scenes.values()
    ]
    spans = [span for span in spans if span[0] < span[1]]
    fused = [span for span in spans if not is_lone_thermal(span[2].row)]
    yield from fused
    for since, until, seen in spans:
        if is_lone_thermal(seen.row):
            for first, last in [*sorted(span[:2] for span in fused), (until, until)]:
                if since < min(first, until):
                    yield since, min(first, until), seen
                since = max(since, last)


def count_events(ledger: Ledger, summary: RunSummary, since: str) -> None:
    """Those are new that were first found after the run `since`."""
    fact = ledger.facts.get(_FACT) or {"count": 0, "latest": ""}
    summary.events = fact["count"]
    if fact["latest"] > since:
        events = read_events(ledger.store)
        cameras = events.filter(pc.field("run") > since)["camera"].to_pylist()
        summary.new_events = len(cameras)
        summary.events_by_camera = dict(Counter(camera or "" for camera in cameras))
