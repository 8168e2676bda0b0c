"""An output as a run finds it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fusion.errors import NightfuseError
from fusion.metrics import select_metrics
from pipelines.cluster.nodes import require_lasting
from pipelines.config.jobs import RunConfig
from pipelines.errors import ForeignFileError, describe
from pipelines.formats.kinds import KINDS, WRITTEN
from pipelines.output.cameras import StoredSurveys
from pipelines.output.housekeeping import leftovers
from pipelines.output.lease import LEASE_KEY, Lease
from pipelines.output.ledger import Ledger
from pipelines.output.records import mark_as_dead, next_run, publish_record, recorded_runs
from pipelines.output.summary import RunSummary

_RESULT_SUFFIXES = [KINDS[name].suffixes[0] for name in WRITTEN]


def image_key(scene: str, label: str, suffix: str) -> str:
    return f"fused/{label}/{scene}{suffix}"


def image_keys(scene: str, label: str) -> list[str]:
    """Every name that a result can have."""
    return [image_key(scene, label, suffix) for suffix in _RESULT_SUFFIXES]


class Output:
    """One listing and one read of the table, and the summary of the run that made them."""

    def __init__(self, config: RunConfig) -> None:
        self.config, self.store = config, config.output_store
        require_lasting(self.store)
        self._runs = recorded_runs(self.store)
        self.summary = RunSummary(
            run=next_run(self._runs),
            input=config.input_store.url,
            output=self.store.url,
            task=config.task,
        )
        self.staging_to_keep: set[str] | None = set() if config.is_whole else None
        """The folders of staged pieces that a later run can use, or None if any may be."""

    def read(self) -> None:
        """From here on, `config` has the defaults that this output was first made with."""
        self.files = self.store.list()
        self.ledger, self.surveys = Ledger(self.store, self.files), StoredSurveys(self.files)
        config = self.config = self.config.as_of(self.ledger.edition)
        nodata = {role: str(value) for role, value in config.nodata.items()}  # JSON has no NaN.
        summary = self.summary
        summary.run = next_run([*self._runs, self.ledger.last_run])
        summary.reading = config.source_options.facts | {"nodata": nodata}
        summary.metrics, summary.warnings = select_metrics(config.metrics), self.ledger.warnings

    @property
    def leftovers(self) -> list[str]:
        return leftovers(self.files, self.staging_to_keep)

    @property
    def is_tidy(self) -> bool:
        """Whether a run without work has nothing to write, and so no need of the lease."""
        has_chores = (self.config.prune and self.summary.orphans) or self.leftovers
        return not (has_chores or self.ledger.is_behind or LEASE_KEY in self.files)

    def lease(self) -> Lease:
        return Lease(self.store, self.summary.run, self.config.lease)

    def was_overtaken(self, lease: Lease) -> bool:
        """Whether another run has had the output since it was read. If that died, it is marked."""
        earlier, self._runs = self._runs, recorded_runs(self.store)
        if (dead := lease.dead_run) is not None:
            mark_as_dead(self.store, (run for run in self._runs if run >= dead), lease.run)
        return lease.waited or earlier != self._runs

    def conclude(self) -> None:
        summary = self.summary
        summary.status = "failed" if summary.failed_scenes > self.config.max_failures else "ok"
        publish_record(self.store, summary)

    @contextmanager
    def recording_failure(self, *, has_lease: bool) -> Iterator[None]:
        """A place without earlier runs may be a slip of the hand, and is left untouched."""
        try:
            yield
        except BaseException as error:
            summary = self.summary
            if isinstance(error, Exception):
                summary.status, summary.error = "failed", describe(error)
            else:
                summary.status, summary.error = "interrupted", "it was told to stop"
            is_ours = self._runs and not isinstance(error, ForeignFileError)
            if has_lease or (is_ours and not self.config.dry_run):
                with suppress(NightfuseError):  # The first error is the one to tell.
                    publish_record(self.store, summary)
            raise
