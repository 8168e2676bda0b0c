"""Putting the report together. The page itself is small, and is written after every run."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any

from pipelines.errors import ForeignFileError, MissingError, describe
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.records import REPORT_KEY
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.nights import days_of, grid_of
from pipelines.report.findings.past import is_concluded, read_runs
from pipelines.report.findings.problems import Case, Cause, by_cause, in_order, one_cause, shortened
from pipelines.report.findings.rows import Rows
from pipelines.report.findings.standing import Standing, standing_of
from pipelines.report.findings.verdict import verdict_on
from pipelines.report.folder import Folder
from pipelines.report.links import link_to
from pipelines.report.page.digest import Digest, make_digest, stored_digest, table_identity
from pipelines.report.page.rendering import render, script
from pipelines.storage import Store

_MARKS = ("· nightfuse</title>".encode(), b'<b class="brand">nightfuse</b>')  # Of every release.
_MOST_CORRECTIONS_IN_PAGE = 150
_LEAST_HOURS_OVERDUE, _GAPS_OVERDUE = 36, 1.5


def write_report(output: Store, *, input_store: Store | None = None) -> None:
    """Write `report.html`, and the files beside it, anew from what `output` holds.

    `input_store` brings the input's own storage options; without it, the input that the runs name
    is reached with the output's.
    """
    report = _Report(output, input_store)
    report.write(Rows.stored_in(output, may_be_missing=bool(report.runs)), is_anew=True)


def update_report(output: Store, ledger: Ledger | None, input_store: Store) -> None:
    """After a run: only what has changed. One that could not read its ledger has none."""
    rows = Rows(ledger) if ledger else Rows.stored_in(output, may_be_missing=True)
    _Report(output, input_store).write(rows, is_anew=False)


class _Report:
    def __init__(self, output: Store, input_store: Store | None) -> None:
        self._output, self._input = output, input_store
        self._remarks: list[str] = []
        self.runs = read_runs(output, self._remarks)

    def write(self, rows: Rows, *, is_anew: bool) -> None:
        self._require_ours()
        try:
            folder = Folder(self._output, is_trusted=not is_anew)
            page = self._page(rows, self._digest(rows, folder, is_anew), folder)
            folder.publish()
        except Exception as error:  # Yesterday's headline must not stay for the sake of a picture.
            self._remarks.append(f"The pictures and the search are missing: {describe(error)}")
            self._output.publish(REPORT_KEY, self._page(rows, Digest(), None))
            raise
        self._output.publish(REPORT_KEY, page)
        folder.tidy()

    def _require_ours(self) -> None:
        with suppress(MissingError):
            page = self._output.read(REPORT_KEY)
            if not all(mark in page for mark in _MARKS):
                location = self._output.locate(REPORT_KEY)
                raise ForeignFileError(f"{location} is not a nightfuse report: move it away")

    def _digest(self, rows: Rows, folder: Folder, is_anew: bool) -> Digest:
        output, table = self._output, table_identity(rows, self._output)
        if digest := stored_digest(output, folder, table):
            return digest
        last = self.runs[-1] if self.runs else RunSummary()
        if last.status == "interrupted" and not is_anew:  # It has only seconds left.
            self._remarks.append(
                "The timeline, the pictures and the search lack what the last run made."
            )
            return stored_digest(output, folder, None) or Digest()
        if not is_concluded(last):  # It listed no events, and its input may be out of reach.
            table = f"{table} unfinished"
            if digest := stored_digest(output, folder, table):
                return digest
        return make_digest(output, rows, self.runs, folder, table=table, input_store=self._input)

    def _page(self, rows: Rows, digest: Digest, folder: Folder | None) -> bytes:
        """Without a folder, it holds its lists whole."""
        runs, standing = self.runs, standing_of(self.runs, rows, digest.doubted_since)
        run = runs[-1] if runs else None
        tallies = {each.run: each.by_camera or digest.tallies.get(each.run, {}) for each in runs}
        causes = _causes(standing)
        if folder:
            causes = {name: shortened(each, folder) for name, each in causes.items()}
        page = render(
            "report.html",
            output=self._output.url,
            written_at=datetime.now(UTC),
            remarks=self._remarks + digest.remarks,
            run=run,
            last=run.run if run else "",
            is_concluded=run is not None and is_concluded(run),
            overdue_hours=_overdue_hours(runs),
            verdict=verdict_on(run, standing, digest.drifts),
            standing=standing,
            causes=causes,
            grid=grid_of(runs, tallies),
            days=days_of(digest.fused_by_day, standing),
            digest=digest,
            script=folder and folder.put("script", "js", script()),
            search=folder and self._search(digest, standing, folder),
        )
        return page.encode(errors="replace")

    def _search(self, digest: Digest, standing: Standing, folder: Folder) -> dict[str, Any]:
        url = standing.seen_by.input if standing.seen_by else ""
        archive = self._input
        if url and (archive is None or archive.url != url):
            archive = (archive or self._output).beside(url)
        corrections: Any = standing.corrections
        if len(corrections) > _MOST_CORRECTIONS_IN_PAGE:
            corrections = folder.put_data("list", corrections)
        return {
            "index": digest.index,
            "input": archive and link_to(self._output, archive),
            "corrections": corrections,
        }


def _causes(standing: Standing) -> dict[str, list[Cause]]:
    def single(summary: str, cases: Sequence[Case]) -> list[Cause]:
        return [one_cause(summary, cases)] if cases else []

    return {
        "doubts": in_order(one_cause(code, cases) for code, cases in standing.doubts.items()),
        "failures": by_cause(standing.failures),
        "unpaired": by_cause(standing.unpaired),
        "unsupported": by_cause(standing.unsupported),
        "orphans": single("--prune would delete their results", standing.orphans),
        "withdrawn": by_cause(standing.withdrawn),
        "kept": single("their results are kept; --force fuses what is left", standing.kept),
    }


def _overdue_hours(runs: Sequence[RunSummary]) -> int:
    """A run that is killed, or never started, cannot say so. The page then says that it is old."""
    starts = [datetime.fromisoformat(run.started_at) for run in runs]
    gaps = [(later - earlier).total_seconds() / 3600 for earlier, later in pairwise(starts)]
    return round(max(_GAPS_OVERDUE * median(gaps or [0]), _LEAST_HOURS_OVERDUE))
