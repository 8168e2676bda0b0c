"""The course of a run over an archive: plan, take the lease, work, record, tidy up, report."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Generic, TypeVar

import pyarrow.compute as pc

from fusion.errors import NightfuseError
from fusion.metrics import select_metrics
from pipelines.archive.listing import open_archive
from pipelines.cluster.nodes import NodeCheck, product_version, require_lasting
from pipelines.cluster.session import ray_session
from pipelines.config.jobs import RunConfig
from pipelines.errors import ForeignFileError, LeaseError, StorageError, describe
from pipelines.fuse.stages import Progress, no_progress
from pipelines.output.housekeeping import STAGING, leftovers, orphans
from pipelines.output.lease import LEASE_KEY, Lease
from pipelines.output.ledger import Ledger
from pipelines.output.records import (
    REPORT_KEY,
    mark_as_dead,
    next_run,
    publish_record,
    record_key,
    recorded_runs,
)
from pipelines.output.summary import RunSummary
from pipelines.output.table import Row
from pipelines.plan.plan import Plan, image_keys
from pipelines.plan.recipes import EXTERNAL, Recipe
from pipelines.storage import Store

Config = TypeVar("Config", bound=RunConfig)

_RECORD_EVERY_SECONDS = 2.0


class ArchiveRun(ABC, Generic[Config]):
    """Made by planning, which starts no Ray. It writes nothing, unless to record that it failed."""

    recipes: Sequence[Recipe]
    plan: Plan

    def __init__(self, config: Config) -> None:
        self.config, self.output = config, config.output_store
        require_lasting(self.output)
        nodata = {role: str(value) for role, value in config.nodata.items()}  # JSON has no NaN.
        self.summary = RunSummary(
            input=config.input_store.url,
            output=self.output.url,
            task=config.task,
            reading=config.source_options.facts | {"nodata": nodata},
            metrics=select_metrics(config.metrics),
        )
        self._earlier = recorded_runs(self.output)
        self.summary.run = next_run(self._earlier)
        try:
            self._prepare()
        except BaseException as error:
            # A place without earlier runs may be a slip of the hand, and is left untouched.
            if self._earlier and not config.dry_run and not isinstance(error, ForeignFileError):
                self._record_failure(error)
            raise

    def execute(self, progress: Progress = no_progress) -> RunSummary:
        if self.config.dry_run:
            self.summary.status = "dry-run"
        elif self._is_idle():
            self._conclude()
            if REPORT_KEY not in self.outputs:
                self._report()
        else:
            with Lease(self.output, self.summary.run, self.config.lease) as lease:
                try:
                    self._catch_up(lease)
                    self._write(lease, progress)
                except BaseException as error:
                    self._record_failure(error)
                    if isinstance(error, Exception) and not isinstance(error, LeaseError):
                        self._report()  # Yesterday's would say that all is well.
                    raise
                self._report()
        return self.summary

    @abstractmethod
    def _plan(self) -> None:
        """Set `recipes` and `plan`."""

    @abstractmethod
    def _work(self, check: NodeCheck, progress: Progress) -> Generator[list[Row], None, None]:
        """Do the plan's work on Ray, and yield rows as their images are published."""

    def _unfinished_staging(self) -> set[str] | None:
        """The folders of staged pieces that a later run can use, or None if any may be."""
        return None

    def _witnesses(self) -> tuple[tuple[Store, str], ...]:
        """Files of each location that workers read."""
        return self.archive.witness()

    def _prepare(self) -> None:
        summary = self.summary
        with summary.timing("list"):
            self.archive = open_archive(self.config)
            self.outputs = self.output.list()
        with summary.timing("plan"):
            self.ledger = Ledger(self.output, self.outputs)
            summary.run = next_run([*self._earlier, self.ledger.last_run])
            summary.warnings = self.ledger.warnings
            summary.unpaired = self.archive.pairing.unpaired
            summary.ignored = len(self.archive.pairing.ignored)
            summary.orphans = list(orphans(self.ledger, self.archive, self.config.covers))
            self._plan()
            summary.note_plan(self.plan, self.recipes, len(self.archive.scenes))

    def _is_idle(self) -> bool:
        """Whether there is nothing to write, and so no need of the lease."""
        return not (
            self.plan.work
            or self.ledger.is_behind
            or (self.config.prune and self.summary.orphans)
            or LEASE_KEY in self.outputs
            or leftovers(self.outputs, self._unfinished_staging())
        )

    def _catch_up(self, lease: Lease) -> None:
        """Plan again if another run has had the output since planning began."""
        earlier, self._earlier = self._earlier, recorded_runs(self.output)
        if lease.waited or earlier != self._earlier:
            self._prepare()
            lease.run = self.summary.run
        if (dead := lease.dead_run) is not None:
            mark_as_dead(self.output, (run for run in self._earlier if run >= dead), lease.run)

    def _write(self, lease: Lease, progress: Progress) -> None:
        summary = self.summary
        publish_record(self.output, summary)  # Nodes show by it that they see the output.
        if self.plan.work:
            own = ((self.output, key) for key in (record_key(summary.run), LEASE_KEY))
            check = NodeCheck(product_version(), (*self._witnesses(), *own), lease.fence)
            with (
                summary.timing("work"),
                ray_session(),
                closing(self._work(check, progress)) as rows,
                self._keeping_what_is_done(lease),
            ):
                self._record(rows, lease)
        with summary.timing("commit"):
            lease.require()
            if self.config.prune:
                self._prune()
            self.ledger.commit()
            self.output.delete_all(leftovers(self.outputs, self._unfinished_staging()))
            if lease.dead_run is not None or summary.failures:
                for folder in ("fused", STAGING):
                    self.output.abort_uploads(folder)
        self._conclude()

    def _record(self, results: Iterator[list[Row]], lease: Lease) -> None:
        summary = self.summary
        pending: list[Row] = []
        due = 0.0
        try:
            for rows in results:
                pending += rows
                for row in rows:
                    only_scored = (row["scene"], row["label"]) in self.plan.only_scored
                    summary.count(row, only_scored=only_scored)
                if time.monotonic() >= due:
                    lease.require()
                    self.ledger.append(summary.run, pending)
                    pending, due = [], time.monotonic() + _RECORD_EVERY_SECONDS
        finally:
            if pending:
                lease.require()
                self.ledger.append(summary.run, pending)

    @contextmanager
    def _keeping_what_is_done(self, lease: Lease) -> Iterator[None]:
        """Write first and stop Ray afterwards: `ray job stop` grants only three seconds."""
        try:
            yield
        except BaseException as error:
            self._record_failure(error)
            with suppress(StorageError):  # The history has it all, for the next run.
                lease.require()
                self.ledger.commit()
            raise

    def _prune(self) -> None:
        summary = self.summary
        rows = self.ledger.table.select(["label", "method"])
        theirs = rows.filter(pc.field("method") == EXTERNAL)["label"].unique().to_pylist()
        ours = (orphan for orphan in summary.orphans if orphan.label not in theirs)
        keys = (key for orphan in ours for key in image_keys(*orphan))
        self.output.delete_all([key for key in keys if key in self.outputs])
        self.ledger.remove(summary.run, summary.orphans)
        summary.pruned = len(summary.orphans)

    def _conclude(self) -> None:
        summary = self.summary
        summary.status = "failed" if summary.failed_scenes > self.config.max_failures else "ok"
        publish_record(self.output, summary)

    def _report(self) -> None:
        """A report that fails is only a warning: no result depends on it."""
        from pipelines.report import write_report

        try:
            with self.summary.timing("report"):
                table, input_store = self.ledger.table, self.archive.reader.store
                write_report(self.output, table=table, input_store=input_store)
        except Exception as error:
            self.summary.warnings.append(f"{REPORT_KEY} was not written: {describe(error)}")

    def _record_failure(self, error: BaseException) -> None:
        summary = self.summary
        if isinstance(error, Exception):
            summary.status, summary.error = "failed", describe(error)
        else:
            summary.status, summary.error = "interrupted", "it was told to stop"
        with suppress(NightfuseError):  # The first error is the one to tell.
            publish_record(self.output, summary)
