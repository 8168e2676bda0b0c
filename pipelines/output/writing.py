"""Writing to an output under its lease: rows as they come, then pruning and the table."""

import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress

from pipelines.errors import StorageError
from pipelines.output.frozen import newly_frozen
from pipelines.output.housekeeping import STAGING
from pipelines.output.lease import Lease
from pipelines.output.output import Output
from pipelines.output.records import publish_record
from pipelines.output.table import Row

_RECORD_EVERY_SECONDS = 2.0


class Writer:
    def __init__(self, output: Output, lease: Lease) -> None:
        self._output, self._lease = output, lease
        self._pending: list[Row] = []
        self._due = 0.0

    def record(self, rows: Sequence[Row], only_scored: Container[tuple[str, str]] = ()) -> None:
        """The rows' images must be published already."""
        self._pending += rows
        for row in rows:
            self._output.summary.count(row, only_scored=(row["scene"], row["label"]) in only_scored)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        self._lease.require()
        rows, self._pending = self._pending, []
        self._output.ledger.append(self._output.summary.run, rows)
        self._due = time.monotonic() + _RECORD_EVERY_SECONDS


@contextmanager
def writing(output: Output, lease: Lease) -> Iterator[Writer]:
    """What is done is kept, however the block ends."""
    summary, writer = output.summary, Writer(output, lease)
    lease.run = summary.run
    publish_record(output.store, summary)  # Nodes show by it that they see the output.
    try:
        with summary.timing("work"), output.recording_failure(has_lease=True):
            yield writer
    except BaseException:
        with suppress(StorageError):  # The history has the rest, for the next run.
            writer.flush()
            output.ledger.commit()
        raise
    with summary.timing("commit"):
        writer.flush()
        if output.config.camera:
            output.ledger.amend(summary.run, newly_frozen)
        if output.config.prune:
            _prune(output)
        output.ledger.commit()
        output.store.delete_all(output.leftovers)
        if lease.dead_run is not None or summary.failures:
            for folder in ("fused", STAGING):
                output.store.abort_uploads(folder)
    output.conclude()


def _prune(output: Output) -> None:
    """Another tool's images are recorded by their full location, and so never taken for ours."""
    summary, gone = output.summary, set(output.summary.orphans)
    for batch in output.ledger.batches(["scene", "label", "output"]):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        keys = [key for *result, key in rows if tuple(result) in gone and key in output.files]
        output.store.delete_all(keys)
    output.ledger.remove(summary.run, summary.orphans)
    summary.pruned = len(summary.orphans)
