"""All of the report that depends on the table and the images, and is costly to make.

It is stored beside the page, so that a run which changes no row makes none of it again.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from pipelines.cluster.nodes import product_version
from pipelines.errors import ForeignFileError, MissingError
from pipelines.output.events.table import EVENTS_KEY, read_events
from pipelines.output.runs.summary import RunSummary, Tally
from pipelines.output.runs.tallies import tally
from pipelines.report.findings.comparison import compare_methods
from pipelines.report.findings.footage import Night, nights_of
from pipelines.report.findings.mended import scenes_by_cure
from pipelines.report.findings.past import is_concluded
from pipelines.report.findings.problems import Cause, warning_causes
from pipelines.report.findings.results import OUTLINE, Results
from pipelines.report.findings.rows import Rows
from pipelines.report.findings.standing import standing_of
from pipelines.report.findings.taken import Count, fused_by_day
from pipelines.report.findings.trends import trend_panel
from pipelines.report.findings.unusual import Finding, drifting_cameras, unusual_scenes
from pipelines.report.folder import Folder, hash_of
from pipelines.report.page.index import write_index
from pipelines.report.page.rendering import render
from pipelines.report.page.timeline import Timeline, write_timeline
from pipelines.report.pictures.evidence import Evidence, gather_evidence
from pipelines.report.pictures.gallery import make_gallery
from pipelines.report.pictures.matching import Pair, pairs_to_match
from pipelines.report.pictures.reopening import Reopener
from pipelines.report.pictures.views import Viewer
from pipelines.storage import Store


@dataclass
class Digest:
    table: str = ""
    """What tells the table that it was made from."""
    release: str = ""
    files: list[str] = field(default_factory=list)
    scenes: int = 0
    index: list[str] = field(default_factory=list)
    has_footprints: bool = False
    unchecked: int = 0
    tallies: dict[str, dict[str, Tally]] = field(default_factory=dict)
    """Of the runs whose records have none, as far as their rows still stand."""
    warnings: list[Cause] = field(default_factory=list)
    drifts: list[Finding] = field(default_factory=list)
    doubted_since: dict[str, str] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    fused_by_day: list[Count] = field(default_factory=list)
    cures: dict[str, int] = field(default_factory=dict)
    sections: str = ""
    """The markup of the gallery, the methods and the trends."""
    remarks: list[str] = field(default_factory=list)


def table_identity(rows: Rows, output: Store) -> str:
    """A change to the table moves rows to another run, withdraws them, or comes with new events."""
    counts: Counter[str] = Counter()
    for batch in rows.batches(["run", "status"]):
        for column in batch.columns:
            counts.update(
                {each["values"]: each["counts"] for each in column.value_counts().tolist()}
            )
    return hash_of(json.dumps([sorted(counts.items()), _events_version(output)]).encode())


def _events_version(output: Store) -> str | None:
    with suppress(MissingError):
        return output.stat(EVENTS_KEY).version
    return None


def stored_digest(output: Store, folder: Folder, table: str | None) -> Digest | None:
    """That of the table; or given None, of any."""
    for key in folder.whole("digest"):
        with suppress(ValueError, MissingError):
            digest = _adapter().validate_json(output.read(key))
            fits = digest.release == product_version() and table in (None, digest.table)
            if fits and folder.keep([key, *digest.files]):
                return digest
    return None


def make_digest(
    output: Store,
    rows: Rows,
    runs: Sequence[RunSummary],
    folder: Folder,
    *,
    table: str,
    input_store: Store | None,
) -> Digest:
    outline = rows.read(OUTLINE)
    digest = Digest(table, product_version(), scenes=pc.count_distinct(outline["scene"]).as_py())
    digest.index, digest.warnings = write_index(rows, outline, folder, output), warning_causes(rows)
    for run in runs:
        if not run.by_camera and (counts := tally(rows.batches, run)):
            digest.tallies[run.run] = counts
    digest.timeline = write_timeline(_nights(output, rows, runs, digest.remarks), folder)
    digest.fused_by_day, digest.cures = fused_by_day(rows), scenes_by_cure(rows)
    if pc.any(pc.equal(outline["status"], "ok")).as_py():
        viewer = Viewer(rows, Reopener(output, runs, input_store), output)
        _add_results(digest, Results(rows, outline, runs, output), rows, runs, viewer, folder)
    digest.files = sorted(folder.used)
    folder.put("digest", "json", _adapter().dump_json(digest))
    return digest


def _nights(
    output: Store, rows: Rows, runs: Sequence[RunSummary], remarks: list[str]
) -> list[Night]:
    """Only a run that comes to its end lists the events. Without a list, none may be denied."""
    try:
        events = read_events(output, may_be_damaged=False)
    except ForeignFileError as error:
        remarks.append(f"The timeline is missing: {error}")
        return []
    last = max((run.run for run in runs if is_concluded(run)), default="")
    return nights_of(rows, events, last if _events_version(output) else "")


def _add_results(
    digest: Digest,
    results: Results,
    rows: Rows,
    runs: Sequence[RunSummary],
    viewer: Viewer,
    folder: Folder,
) -> None:
    label, last_run = results.labels[0], results.last_run
    past = results.past.filter(pc.field("label") == label)
    digest.drifts = drifting_cameras(past, last_run)
    digest.remarks += results.remarks
    digest.doubted_since = results.doubted_since
    digest.unchecked = _scenes(rows, (pc.field("status") == "ok") & pc.field("doubts").is_null())
    digest.has_footprints = any(b[0].null_count < len(b) for b in rows.batches(["footprint"]))

    doubts = standing_of(runs, rows, digest.doubted_since).doubts
    digest.evidence = gather_evidence(doubts, rows, viewer, folder)
    digest.pairs = pairs_to_match(doubts, rows, viewer, folder)
    unusual, unusual_count = unusual_scenes(results.leading, last_run)
    drifting = [drift.camera for drift in digest.drifts]
    by_camera = trend_panel(past, results.counts_by("camera"), "camera", drifting)
    by_label = trend_panel(results.past, results.counts_by("label"), "label", results.labels)
    charts = render("charts.html", label=label, by_camera=by_camera, by_label=by_label)
    digest.sections = render(
        "results.html",
        label=label,
        gallery=make_gallery(results, digest.evidence, unusual, viewer, folder),
        comparisons=compare_methods(results.compared, results.totals),
        charts=by_label and folder.put_data("charts", charts),
        is_history_whole=results.is_history_whole,
        unusual=unusual,
        unusual_count=unusual_count,
    )


def _scenes(rows: Rows, condition: pc.Expression) -> int:
    found: pa.Table = rows.read(["scene", "status", "doubts"], condition)
    return pc.count_distinct(found["scene"]).as_py()


@cache
def _adapter() -> TypeAdapter[Digest]:
    return TypeAdapter(Digest)
