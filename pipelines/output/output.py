"""An output as a run finds it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
import pyarrow.compute as pc

from fusion.errors import NightfuseError
from fusion.tasks import SAR_OPTICAL
from pipelines.archive.contents import Contents
from pipelines.archive.listing import Archive
from pipelines.archive.stored_names import StoredScenes
from pipelines.cluster.nodes import require_lasting
from pipelines.config.jobs import RunConfig
from pipelines.errors import ForeignFileError, LeaseError, describe
from pipelines.output.cameras.surveys import StoredSurveys
from pipelines.output.events.events import count_events
from pipelines.output.housekeeping import leftovers, missing_sources
from pipelines.output.ledger.claims import claimed_images
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.origin import require_same_input
from pipelines.output.migration.rows import migrated_rows
from pipelines.output.migration.secrets import remove_secrets
from pipelines.output.retention import why_not_retention
from pipelines.output.retired import without_retired
from pipelines.output.runs.deliveries import note_deliveries
from pipelines.output.runs.doubts import count_doubts
from pipelines.output.runs.lease import LEASE_KEY, Lease
from pipelines.output.runs.records import (
    last_concluded,
    mark_as_dead,
    next_run,
    publish_record,
    recorded_runs,
)
from pipelines.output.runs.summary import RunSummary
from pipelines.output.runs.tallies import tally
from pipelines.output.stac.catalogue import Catalogue

_MOST_NAMED = 20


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
            is_whole=config.is_whole,
        )
        self.has_recorded_failure = False
        self.adopted: set[str] = set()
        """The scenes whose results were found to be of copies of their sources."""
        self.staging_to_keep: set[str] | None = set() if config.is_whole else None
        """The folders of staged pieces that a later run can use, or None if any may be."""

    def read(self) -> None:
        self.files = self.store.list()
        self.ledger = Ledger(self.store, self.files)
        self.surveys = StoredSurveys(self.files, self.ledger.facts.get("outdated_surveys", ()))
        self.previous, self._unfinished = last_concluded(self.store, self._runs)
        self.contents = Contents(self.store, self.files)
        self._is_of_earlier_release = bool(self.ledger.column("revision").null_count)
        last_input = self.ledger.facts.get("input", "")
        self.ledger.restate(migrated_rows(self.ledger, self.store, last_input))
        summary = self.summary
        summary.run = next_run([*self._runs, self.ledger.last_run])
        summary.metrics, summary.warnings = self.config.wanted_metrics, self.ledger.warnings

    @property
    def radar_scenes(self) -> StoredScenes:
        """Those that have a result, in the order of their runs."""
        if self.config.task != SAR_OPTICAL.name:
            return ()
        rows = self.ledger.select(["scene", "sources", "task", "status", "run"]).sort_by("run")
        rows = rows.filter((pc.field("task") == SAR_OPTICAL.name) & (pc.field("status") == "ok"))
        return zip(rows["scene"].to_pylist(), rows["sources"].to_pylist(), strict=True)

    def meet(self, archive: Archive) -> Archive:
        """Note what the archive has gained and lost, and return what is to be planned of it."""
        config, summary, pairing = self.config, self.summary, archive.pairing
        self._take_in_images()
        last_input = self.previous.input if self.previous else None
        require_same_input(config, self.ledger, archive, last_input)
        summary.unpaired, summary.unsupported = dict(pairing.unpaired), pairing.unsupported
        summary.ignored = len(pairing.ignored)
        summary.skipped = archive.unread | archive.selection.undecided
        self._note_losses(archive)
        archive = without_retired(
            archive,
            self.ledger,
            summary.orphans,
            is_whole=config.wants_every_scene,
            prunes=self.prunes,
        )
        self._archive, summary.scenes = archive, len(archive.outline)
        note_deliveries(
            summary,
            self.previous,
            archive.outline,
            self._are_new(archive.outline["scene"]),
            is_whole=config.is_whole,
            forgets=self.prunes,
        )
        for name in (
            archive.own_options.keys() - summary.deliveries.keys() if config.is_whole else ()
        ):
            known = ", ".join(list(summary.deliveries)[:_MOST_NAMED])
            summary.warnings.append(f"the table of {name!r} fits no scene; there are: {known}")
        return archive

    def _note_losses(self, archive: Archive) -> None:
        config, summary, missing = self.config, self.summary, missing_sources(self.ledger, archive)
        summary.orphans = [
            result
            for result, keys in missing.items()
            if config.prune_anyway or not keys or any(map(archive.has_lost, keys))
        ]
        summary.prune_refusal = None
        if config.prune and not config.prune_anyway:
            gone = {scene: keys for (scene, _), keys in missing.items() if keys}
            if why := why_not_retention(self.ledger, archive, gone):
                summary.prune_refusal = (
                    f"--prune deletes nothing, since {summary.input} may not be mounted whole: "
                    f"{why}; mount it, or give --prune-anyway"
                )

    @property
    def prunes(self) -> bool:
        return (self.config.prune or self.config.prune_anyway) and not self.summary.prune_refusal

    def _take_in_images(self) -> None:
        strays = self.ledger.facts.get("strays", {}) | claimed_images(self.store, self.files)
        self.strays = {
            key: version
            for key, version in strays.items()
            if key in self.files and self.files[key].version == version
        }
        """Images of ours that no row may record, with their versions."""

    def _are_new(self, names: pa.ChunkedArray) -> pa.ChunkedArray:
        """Since the last run that came to its end. One that broke off has told nobody of them."""
        known = self.ledger.column("scene")
        if self.previous and self.ledger.last_run > self.previous.run:
            known = known.filter(pc.less_equal(self.ledger.column("run"), self.previous.run))
        return pc.invert(pc.is_in(names, known))

    def outdate_survey(self, key: str) -> None:
        self.surveys.outdated.add(key)
        self.ledger.remember("outdated_surveys", sorted(self.surveys.outdated))

    @property
    def leftovers(self) -> list[str]:
        return leftovers(self.files, self.staging_to_keep)

    @property
    def is_tidy(self) -> bool:
        """Whether a run without work has nothing to write, and so no need of the lease."""
        will_prune = self.prunes and (self.summary.orphans or self.summary.withdrawn or self.strays)
        has_chores = will_prune or self.leftovers or self._unfinished
        if has_chores or self.ledger.is_behind or self.contents.is_behind:
            return False
        return not (LEASE_KEY in self.files or Catalogue(self.ledger, self.files).is_behind)

    def lease(self) -> Lease:
        return Lease(self.store, self.summary.run, self.config.lease)

    def was_overtaken(self, lease: Lease) -> bool:
        """Whether another run has had the output since it was read."""
        earlier, self._runs = self._runs, recorded_runs(self.store)
        return lease.waited or earlier != self._runs

    def begin(self) -> None:
        """Under the lease, no other run can still be running."""
        if self._is_of_earlier_release:
            remove_secrets(self.ledger, self.files)
        mark_as_dead(self.store, self._unfinished, self.summary.run)
        publish_record(self.store, self.summary)  # Nodes show by it that they see the output.

    def conclude(self) -> None:
        summary = self.summary
        summary.failures.sort()
        faults = {failure.scene for failure in summary.failures}
        doubtful = count_doubts(self.ledger, self._archive, summary)
        summary.by_camera = tally(self.ledger.batches, summary, self.adopted)
        count_events(self.ledger, summary, self.previous.run if self.previous else "")
        count = len(faults)
        if self.config.strict:
            count = len(faults | doubtful) + len(summary.silent) + len(summary.partnerless)
            count += len(summary.skipped) + len(summary.unsupported)
        has_failed = count > self.config.max_failures or summary.prune_refusal
        summary.status = "failed" if has_failed else "ok"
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
            is_ours = self._runs and not isinstance(error, ForeignFileError | LeaseError)
            if has_lease or (is_ours and not self.config.dry_run):
                self.has_recorded_failure = True
                with suppress(NightfuseError):  # The first error is the one to tell.
                    publish_record(self.store, summary)
            raise
