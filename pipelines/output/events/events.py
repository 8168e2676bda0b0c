"""Keeping the events in step with the ledger.

They are a function of its rows and of the cameras' lookouts, and of nothing that a run did. So a
killed run leaves the rest to the next, and nothing can be doubled.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.config.lookout import Lookout
from pipelines.digests import digest_of
from pipelines.formats.kinds import kind_of
from pipelines.output.events.joining import Event, join_events
from pipelines.output.events.names import PREVIEW_KEY, named, preview_keys
from pipelines.output.events.table import EVENTS_KEY, publish_events, read_events
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.output.runs.summary import RunSummary
from pipelines.scenes.previews import Preview, Stretch
from pipelines.scenes.sightings import LEAD_SECONDS
from pipelines.storage import File, Stored
from pipelines.words import natural_order

_FACT = "events"
_NAMING = "scene", "label", "camera", "taken_at", "output", "output_version", "run"
_LONGEST_CLIP = timedelta(seconds=30)
_MOST_STILLS = 60


class Events:
    """`lookouts` go by camera, and the one under None is for all others."""

    def __init__(
        self,
        ledger: Ledger,
        files: Mapping[str, Stored],
        lookouts: Mapping[str | None, Lookout],
        leaving: Collection[tuple[str, str]] = (),
    ) -> None:
        self._ledger, self._files, self._lookouts = ledger, files, lookouts
        self._leaving = set(leaving)
        """The scenes and labels that are about to be pruned."""

    @property
    def is_behind(self) -> bool:
        fact = self._ledger.facts.get(_FACT)
        if not fact:
            return self._ledger.column("watched").null_count < len(self._ledger.column("scene"))
        table = self._files.get(EVENTS_KEY)
        return bool(fact != self._state(table and table.version, self._previews_there))

    def rows(self, run: str) -> tuple[list[Row], list[Preview]]:
        """The table as it should be, and the previews that are not there yet."""
        events = join_events(self._scenes(), self._lookout)
        earlier = read_events(self._ledger.store).to_pylist()
        rows, lacking = named([event.columns() for event in events], earlier, run), []
        for row, event in zip(rows, events, strict=True):
            preview = self._preview(row["event"], event)
            row |= {"picture": preview.picture, "clip": preview.clip}
            if not {preview.picture, preview.clip} <= self._previews_there:
                lacking.append(preview)
        return rows, lacking

    def publish(self, rows: list[Row], uncut: Collection[Preview], *, is_final: bool) -> None:
        """Once the other previews are published. Unless it `is_final`, the next run tries again."""
        store, absent = self._ledger.store, {preview.clip for preview in uncut}
        rows = [
            row | {"picture": None, "clip": None} if row["clip"] in absent else row for row in rows
        ]
        version = publish_events(store, rows)
        wanted = {row[name] for row in rows for name in ("picture", "clip") if row[name]}
        store.delete_all(self._previews_there - wanted)
        self._ledger.remember(_FACT, self._state(version if is_final else None, wanted))

    def _state(self, version: str | None, previews: Collection[str]) -> str:
        sighted = self._sighted(_NAMING).select(["scene", "label", "output_version", "run"])
        rows = [
            own
            for own in zip(*sighted.to_pydict().values(), strict=True)
            if own[:2] not in self._leaving
        ]
        lookouts = sorted((camera or "", own) for camera, own in self._lookouts.items())
        return digest_of([version, rows, lookouts, sorted(previews)])

    @cached_property
    def _previews_there(self) -> set[str]:
        return set(filter(PREVIEW_KEY.fullmatch, self._files))

    def _lookout(self, camera: str | None) -> Lookout:
        return self._lookouts.get(camera, self._lookouts[None])

    def _sighted(self, columns: Collection[str]) -> pa.Table:
        """The rows in which something moved."""
        schema = pa.schema(self._ledger.schema.field(name) for name in columns)
        batches = self._ledger.batches([*{*columns, "telling_at", "tracks"}])
        kept = (own.filter(pc.greater(pc.list_value_length(own["tracks"]), 0)) for own in batches)
        return pa.Table.from_batches((own.select(schema.names) for own in kept), schema)

    def _scenes(self) -> list[Row]:
        """One row for each: of a whole result, and under the label that the most scenes have."""
        counts = Counter(self._ledger.column("label").to_pylist())
        rows = self._sighted([*_NAMING, "duration", "excerpts", "tracks"]).to_pylist()
        rows.sort(key=lambda row: (row["excerpts"] is None, counts[row["label"]]))
        best = {
            row["scene"]: row for row in rows if (row["scene"], row["label"]) not in self._leaving
        }
        for row in best.values():
            row["is_still"] = kind_of(row["output"]).media == "stills"
        if untimed := [row for row in best.values() if row["is_still"] and not row["taken_at"]]:
            names = sorted(self._ledger.column("scene").unique().to_pylist(), key=natural_order)
            numbers = {name: number for number, name in enumerate(names)}
            for row in untimed:
                row["number"] = numbers[row["scene"]]
        return list(best.values())

    def _preview(self, name: str, event: Event) -> Preview:
        peak = event.best.sighting.peak.time
        stretches = list(self._stretches(event))
        best = self._stretch(event.best.row, peak, peak)
        content = [(own.result.key, own.result.version, *own[1:]) for own in (best, *stretches)]
        return Preview(stretches, best, *preview_keys(name, content))

    def _stretches(self, event: Event) -> Iterator[Stretch]:
        """All of a short event, and of a long one the part around its peak."""
        if event.best.row["is_still"]:
            rows = [seen.row for seen in event.scenes.values()]
            first = max(
                min(rows.index(event.best.row) - _MOST_STILLS // 2, len(rows) - _MOST_STILLS), 0
            )
            yield from (
                self._stretch(row, 0, row["duration"] or 1) for row in rows[first:][:_MOST_STILLS]
            )
            return
        (start, peak, end), lead = event.span, timedelta(seconds=LEAD_SECONDS)
        start = max(start - lead, min(peak - _LONGEST_CLIP / 2, end + lead - _LONGEST_CLIP))
        end = min(end + lead, start + _LONGEST_CLIP)
        for seen in event.scenes.values():
            since, until = ((time - seen.at(0)).total_seconds() for time in (start, end))
            if (since := max(since, 0)) < (until := min(until, seen.row["duration"])):
                yield self._stretch(seen.row, since, until)

    def _stretch(self, row: Row, start: float, end: float) -> Stretch:
        result = File(self._ledger.store, row["output"], 0, row["output_version"])
        return Stretch(result, round(start, 2), round(end, 2))


def count_events(events: pa.Table, summary: RunSummary, since: str) -> None:
    """Those are new that were first found after the run `since`."""
    new = events.filter(pc.greater(events["run"], since))["camera"].to_pylist()
    summary.events, summary.new_events = len(events), len(new)
    summary.events_by_camera = dict(Counter(camera or "" for camera in new))
