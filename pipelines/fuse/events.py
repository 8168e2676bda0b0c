"""After the scenes: watch the cameras' stills, join all tracks into events, and cut those out."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.cluster import Cluster
from pipelines.cluster.stage import Stage
from pipelines.config.lookout import Lookout
from pipelines.errors import ForeignFileError, describe
from pipelines.output.cameras.surveys import read_survey
from pipelines.output.events.events import Events
from pipelines.output.events.table import EVENTS_KEY
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.output.runs.lease import Lease
from pipelines.plan.plan import Plan
from pipelines.plan.recipes import EXTERNAL
from pipelines.plan.series import has_unwatched_stills, series_to_watch
from pipelines.scenes.previews import Preview
from pipelines.scenes.stills.series import Series
from pipelines.storage import Store

_MOST_SECONDS_FOR_STILLS = 3600  # After an upgrade, years of them may be waiting.
_SECONDS_PER_STILL, _SECONDS_PER_PREVIEW = 0.02, 2.0


def events_are_behind(plan: Plan, output: Output) -> bool:
    if not (lookouts := _lookouts(plan)):
        return False
    is_behind = Events(output.ledger, output.files, lookouts).is_behind
    return is_behind or has_unwatched_stills(plan.archive, output)


def update_events(plan: Plan, output: Output, cluster: Cluster, lease: Lease, until: float) -> None:
    """Once the ledger has this run's rows. What fails is a warning: the next run makes it good."""
    if not (lookouts := _lookouts(plan)):
        return
    worker, warnings = _Worker(plan.archive.store, output.store), output.summary.warnings
    output.ledger.merge()
    if output.config.stop_after is None:
        until = time.time() + _MOST_SECONDS_FOR_STILLS
    series = list(series_to_watch(plan.archive, output, lookouts))
    _watch_stills(series, worker, output, cluster, until)
    if not (events := Events(output.ledger, output.files, lookouts)).is_behind:
        return
    try:
        rows, lacking = events.rows(output.summary.run)
    except ForeignFileError as error:
        warnings.append(f"{EVENTS_KEY} was not written: {error}")
        return
    blocks = cluster.map(
        worker.cut, lacking, unit="events", give_up=_uncut, seconds=_preview_seconds
    )
    failures = dict(failure for block in blocks for failure in block if failure)
    warnings += [f"{clip} was not cut: {reason}" for clip, reason in failures.items()]
    lease.require()
    events.publish(rows, failures)


def _lookouts(plan: Plan) -> Mapping[str | None, Lookout]:
    """By camera, and under None for all others. Empty for a job that finds no events."""
    recipe = plan.recipes[0]
    recipes = (None, recipe), *recipe.by_origin.items()
    return {name: own.lookout for name, own in recipes if own.lookout is not None}


def _watch_stills(
    series: list[Series], worker: "_Worker", output: Output, cluster: Cluster, until: float
) -> None:
    """Those of this run's results are always watched. Earlier ones are a backlog, `until` then."""
    if not series:
        return
    ledger, run, found = output.ledger, output.summary.run, dict[str, Row]()
    done = {*ledger.select(["scene", "run"]).filter(pc.field("run") == run)["scene"].to_pylist()}
    tonight = Stage(worker.watch, "series", _unwatched, _series_seconds)
    backlog = replace(tonight, until=until)
    for own in sorted(series, key=lambda own: own.stills[-1].time, reverse=True):
        is_new = any(still.spec.name in done for still in own.stills[own.wanted])
        (tonight if is_new else backlog).add([own])
    blocks = chain(cluster.run(tonight), cluster.run(backlog))
    for result in (result for _, block in blocks for result in block):
        if isinstance(result, str):
            output.summary.warnings.append(result)
        else:
            found |= result
    if not found:
        return
    is_found = pc.is_in(ledger.column("scene"), pa.array(list(found)))
    stored = ledger.rows(pc.indices_nonzero(is_found.combine_chunks()).to_numpy())
    ours = (row for row in stored if row["status"] == "ok" and row["method"] != EXTERNAL)
    rows = [row | found[row["scene"]] for row in ours]
    # Earlier rows stay those of their own runs, since no result of theirs has changed.
    ledger.restate(row for row in rows if row["run"] != run)
    ledger.append(run, [row for row in rows if row["run"] == run])
    ledger.merge()


@dataclass(frozen=True)
class _Worker:
    input: Store
    output: Store

    def watch(self, series: Series) -> dict[str, Row] | str:
        try:
            keys = filter(None, {still.survey for still in series.stills[series.wanted]})
            surveys = {key: read_survey(self.output, key, None) for key in keys}
            return series.watch(self.input, {key: own.calibration for key, own in surveys.items()})
        except Exception as error:
            return _unwatched(series, error)

    def cut(self, preview: Preview) -> tuple[str, str] | None:
        try:
            preview.publish(self.output)
        except Exception as error:
            return _uncut(preview, error)
        return None


def _unwatched(series: Series, error: Exception) -> dict[str, Row] | str:
    first = series.stills[series.wanted][0].spec.name
    return f"the stills from {first} on were not watched for events: {describe(error)}"


def _uncut(preview: Preview, error: Exception) -> tuple[str, str] | None:
    return preview.clip, describe(error)


def _series_seconds(series: Series) -> float:
    return _SECONDS_PER_STILL * len(series.stills)


def _preview_seconds(preview: Preview) -> float:
    return _SECONDS_PER_PREVIEW
