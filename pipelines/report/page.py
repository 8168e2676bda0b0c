"""Putting the report together."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import pyarrow as pa

import fusion
from pipelines.output.records import REPORT_KEY
from pipelines.output.summary import RunSummary
from pipelines.report import problems, wording
from pipelines.report.columns import where
from pipelines.report.comparison import compare_methods
from pipelines.report.gallery import make_gallery
from pipelines.report.past import Records, read_records
from pipelines.report.reopening import Reopener
from pipelines.report.trends import past_results, trend_panel
from pipelines.report.unusual import FAR, FEWEST_USUAL, drifting_cameras, unusual_scenes
from pipelines.report.verdict import verdict_on
from pipelines.storage import Store


def write_report(
    output: Store, *, table: pa.Table | None = None, input_store: Store | None = None
) -> None:
    """Write `report.html` from what `output` holds.

    `table` spares reading `metrics.parquet` again. `input_store` brings the input's own storage
    options; without it, the input that the runs name is reached with the output's.
    """
    records = read_records(output, table)
    page = _environment().get_template("report.html").render(_content(output, records, input_store))
    output.publish(REPORT_KEY, page.encode(errors="replace"))


def _content(output: Store, records: Records, input_store: Store | None) -> dict[str, Any]:
    runs, results = records.runs, where(records.table, status="ok")
    run = runs[-1] if runs else None
    name = run.run if run else ""
    unpaired = problems.unpaired_causes(
        run.unpaired if run else {}, earlier=runs[-2].unpaired if len(runs) > 1 else {}
    )
    content: dict[str, Any] = {
        "output": output.url,
        "written_at": datetime.now(UTC),
        "records": records,
        "run": run,
        "failures": problems.failure_causes(records.table, name),
        "warnings": problems.warning_causes(results, name),
        "unpaired": unpaired,
        "orphans": problems.orphan_causes(run, runs[-2] if len(runs) > 1 else None),
        "comparisons": compare_methods(results),
        "drifts": [],
    }
    if len(results):
        content |= _about_results(records, results, Reopener(output, runs, input_store))
    newly_unpaired = sum(cause.new for cause in unpaired)
    return content | {"verdict": verdict_on(run, content["drifts"], newly_unpaired)}


def _about_results(records: Records, results: pa.Table, reopener: Reopener) -> dict[str, Any]:
    """One label leads: its results stand for the cameras, and choose the gallery's scenes."""
    task, labels, last_run = _labels_in_order(results, records.runs)
    results, past = where(results, task=task), past_results(records, task)
    leading_past = where(past, label=labels[0])
    drifts = drifting_cameras(leading_past, last_run)
    unusual, unusual_count = unusual_scenes(where(results, label=labels[0]), last_run)
    return {
        "label": labels[0],
        "drifts": drifts,
        "unusual": unusual,
        "unusual_count": unusual_count,
        "by_camera": trend_panel(leading_past, "camera", [drift.camera for drift in drifts]),
        "by_label": trend_panel(past, "label", labels),
        "gallery": make_gallery(results, labels, unusual, reopener),
    }


def _labels_in_order(results: pa.Table, runs: Sequence[RunSummary]) -> tuple[str, list[str], str]:
    """The task, the labels and the run of the newest results, labels as that run named them."""
    newest = results.group_by(["task", "label"]).aggregate([("run", "max")]).to_pylist()
    last_run = max(entry["run_max"] for entry in newest)
    named = [label for run in runs if run.run == last_run for label in run.settings]
    places = {label: place for place, label in enumerate(named)}
    newest.sort(key=lambda entry: (places.get(entry["label"], len(places)), entry["label"]))
    newest.sort(key=lambda entry: entry["run_max"], reverse=True)
    task = newest[0]["task"]
    return task, [entry["label"] for entry in newest if entry["task"] == task], last_run


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        wording.counted,
        wording.figure,
        wording.duration,
        wording.run_title,
        wording.clipped,
    )
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.filters["thousands"] = "{:,}".format
    style, script = (
        (files(__package__) / "templates" / name).read_text("utf-8")
        for name in ("report.css", "report.js")
    )
    environment.globals |= {
        "style": style,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": fusion.__version__,
        "FAR": FAR,
        "FEWEST_USUAL": FEWEST_USUAL,
        "MOST_CAUSES": problems.MOST_CAUSES,
    }
    return environment
