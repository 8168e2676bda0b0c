"""Writing to an output under its lease: rows as they come, then pruning and the table."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.errors import FullError, StorageError
from pipelines.output.housekeeping import STAGING
from pipelines.output.ledger.claims import publish_claims
from pipelines.output.ledger.frozen import newly_frozen
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.output.runs.lease import Lease
from pipelines.output.runs.tallies import tally
from pipelines.output.stac.catalogue import Catalogue

_RECORD_EVERY_SECONDS = 2.0

NEWS = "news"
"""The key under which a row brings its `News`. It is no column."""


class News(Enum):
    """What a row tells, where that is not a result that was fused, or its failure."""

    SCORED = auto()
    ADOPTED = auto()
    SETBACK = auto()
    """A failure that was not the input's. The scene's good row stays."""
    WAITING = auto()
    """A recorder is still writing a source. That is no failure, and leaves no row."""
    FULL = auto()
    """The output has no room, so no other scene would fare better."""


class Writer:
    def __init__(self, output: Output, lease: Lease) -> None:
        self._output, self._lease = output, lease
        self._pending: list[Row] = []
        self._due = 0.0
        self._claims: str | None = None
        self._foreign: Sequence[str] = ()
        self._broken_off: list[tuple[str, str]] = []
        """Results whose work failed in a way that may have published an image."""

    def claim(self, results: Sequence[tuple[str, str]], foreign: Sequence[str]) -> None:
        """Before any of these scenes and labels is published."""
        if results:
            output, self._foreign = self._output, foreign
            self._claims = publish_claims(output.store, output.summary.run, results, foreign)

    def give_up_claims(self) -> None:
        """On all results that have their row, so that users' later files are not taken for ours."""
        if self._broken_off:
            self.claim(self._broken_off, self._foreign)
        elif self._claims:
            self._output.store.delete(self._claims)

    def record(self, rows: Sequence[Row]) -> None:
        """The rows' images must be published already."""
        summary, no_room = self._output.summary, None
        for row in rows:
            if (news := row.pop(NEWS, None)) is News.WAITING:
                summary.waiting[row["scene"]] = row["error"]
                continue
            if row["status"] == "failed" and not row["bad_input"]:
                self._broken_off.append((row["scene"], row["label"]))
            if news is News.ADOPTED:
                summary.current += 1
                self._output.adopted.add(row["scene"])
            else:
                summary.count(row, only_scored=news is News.SCORED)
            if news is News.FULL:
                no_room = FullError(row["error"])
            elif news is not News.SETBACK:
                self._pending.append(row)
        if no_room:
            raise no_room
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        self._lease.require()
        rows, self._pending = self._pending, []
        self._output.ledger.append(self._output.summary.run, rows)
        self._due = time.monotonic() + _RECORD_EVERY_SECONDS


@contextmanager
def writing(
    output: Output, lease: Lease, derive: Callable[[], None] = lambda: None
) -> Iterator[Writer]:
    """What is done is kept, however the block ends. `derive` is called once the rows are final."""
    summary, writer = output.summary, Writer(output, lease)
    lease.run = summary.run
    output.begin()
    try:
        with summary.timing("work"), output.recording_failure(has_lease=True):
            yield writer
            writer.flush()
            has_cameras = any(each.is_named for each in summary.deliveries.values())
            if has_cameras and (summary.fused or summary.scored):
                output.ledger.amend(summary.run, newly_frozen)
            if output.prunes:
                _prune(output)
            derive()
    except BaseException:
        with suppress(StorageError):  # The history has the rest, for the next run.
            writer.flush()
            output.ledger.commit()
            summary.by_camera = tally(output.ledger.batches, summary, output.adopted)
        raise
    with summary.timing("commit"):
        lease.require()
        _settle_strays(output)
        _update_catalogue(output)
        output.ledger.commit()
        output.contents.save()
        writer.give_up_claims()
        output.store.delete_all(output.leftovers)
        if lease.dead_run is not None or summary.failures:
            for folder in ("fused", "events", "temperatures", STAGING):
                output.store.abort_uploads(folder)
    output.conclude()


def _update_catalogue(output: Output) -> None:
    """A failure is only a warning, since the next run makes it good."""
    output.ledger.merge()
    try:
        for key in Catalogue(output.ledger, output.files).update(output.store):
            output.summary.warnings.append(f"{key} is not ours, and was kept: move it away")
    except StorageError as error:
        output.summary.warnings.append(f"the STAC catalogue is not up to date: {error}")


def _prune(output: Output) -> None:
    """Another tool's images are recorded by their full location, and so never taken for ours."""
    summary = output.summary
    gone = {*summary.orphans, *(result[:2] for result in summary.withdrawn)}
    for batch in output.ledger.batches(["scene", "label", "output", "kept_output", "temperature"]):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        keys = (key for row in rows if row[:2] in gone for key in row[2:])
        output.store.delete_all([key for key in keys if key in output.files])
    output.ledger.remove(summary.run, gone)
    summary.pruned = len(gone)


def _settle_strays(output: Output) -> None:
    """The ledger keeps the proof for those that still have no row, until they are pruned."""
    strays = set(output.strays)
    if strays:
        output.ledger.merge()
        for name in ("output", "kept_output", "temperature"):
            images = output.ledger.column(name)
            strays -= set(images.filter(pc.is_in(images, pa.array([*output.strays]))).to_pylist())
        if output.prunes and output.config.is_whole:
            output.store.delete_all(strays)
            strays.clear()
    are_known = strays <= output.ledger.facts.get("strays", {}).keys()
    output.ledger.remember("strays", {key: output.strays[key] for key in sorted(strays)})
    if not are_known:  # Their claims are about to go.
        output.ledger.record_facts(output.summary.run)
