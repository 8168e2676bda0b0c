"""The course of a run over an archive."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

from fusion.method import Method
from pipelines.cluster import Cluster, Progress, no_progress
from pipelines.cluster.executors import open_cluster
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Resources
from pipelines.config.jobs import RunConfig
from pipelines.errors import LeaseError, describe
from pipelines.fuse.backlog import fuse_in_turns, note_backlog
from pipelines.fuse.calibrating import calibrate_cameras
from pipelines.fuse.events import events_are_behind, update_events
from pipelines.fuse.outage import while_stores_answer
from pipelines.fuse.stages import scene_seconds
from pipelines.memory import collector_paused
from pipelines.output.output import Output
from pipelines.output.runs.lease import LEASE_KEY, Lease
from pipelines.output.runs.records import REPORT_KEY, record_key
from pipelines.output.runs.summary import RunSummary
from pipelines.output.writing import writing
from pipelines.plan.plan import Plan
from pipelines.storage.spool import spooling

Planner = Callable[[Any, Output], Plan]
"""It takes the job's own kind of config first."""


@spooling()
def run_job(
    config: RunConfig,
    planner: Planner,
    show: Callable[[RunSummary, Plan], None] = lambda *_: None,
    progress: Progress = no_progress,
) -> RunSummary:
    """Find the scenes, plan what is stale, do that on the cluster, and record it."""
    until = math.inf if config.stop_after is None else time.time() + config.stop_after
    output = Output(config)
    with _reporting_failure(output):
        plan = make_plan(planner, output)
    if config.dry_run and plan.stale:
        note_backlog(output, plan.stale)
    show(output.summary, plan)
    if config.dry_run:
        output.summary.status = "dry-run"
    elif not plan.has_work and output.is_tidy and not events_are_behind(plan, output):
        with _reporting_failure(output), output.recording_failure(has_lease=False):
            output.conclude()
        _report(output)
    else:
        with _lease(output) as lease, _reporting(output):
            if output.was_overtaken(lease):
                plan = make_plan(planner, output)
            # Ray is left last: `ray job stop` grants only three seconds to record what is done.
            with (
                _cluster(plan, output, lease, progress) as cluster,
                writing(
                    output, lease, partial(update_events, plan, output, cluster, lease, until)
                ) as run,
            ):
                calibrate_cameras(plan, output, cluster, until)
                run.claim(*plan.claims)
                blocks = fuse_in_turns(plan, output, cluster, until)
                for rows in while_stores_answer(blocks, plan.archive.store, output.store):
                    run.record(rows)
    return output.summary


@collector_paused()
def make_plan(planner: Planner, output: Output) -> Plan:
    """It starts no Ray, and writes nothing unless to record that it failed."""
    with output.recording_failure(has_lease=False):
        with output.summary.timing("list"):
            output.read()
        with output.summary.timing("plan"):
            return planner(output.config, output)


def resources_for(config: RunConfig, methods: Iterable[Method]) -> Resources:
    gpus, methods = config.gpus_per_worker, list(methods)
    prefers_gpu = gpus is None and all(method.prefers_gpu for method in methods)
    checks = tuple({method.gpu_problem for method in methods})
    return Resources(config.workers, gpus or 0, config.wait, config.timeout, prefers_gpu, checks)


def _cluster(
    plan: Plan, output: Output, lease: Lease, progress: Progress
) -> AbstractContextManager[Cluster]:
    resources = resources_for(output.config, (recipe.method for recipe in plan.recipes))
    own = ((output.store, key) for key in (record_key(output.summary.run), LEASE_KEY))
    inputs = plan.archive.witness() if plan.has_work else ()
    check = NodeCheck((*inputs, *own), lease.fence)
    seconds = map(scene_seconds, plan.stale)
    return open_cluster(output.config.executor, resources, check, progress, seconds)


@contextmanager
def _lease(output: Output) -> Iterator[Lease]:
    """It is the first thing that a run writes, and so where a full output shows."""
    with ExitStack() as stack:
        with _reporting_failure(output), output.recording_failure(has_lease=False):
            lease = stack.enter_context(output.lease())
        yield lease


@contextmanager
def _reporting_failure(output: Output) -> Iterator[None]:
    """Or yesterday's report would say that all is well. A lost lease is another run's to report."""
    try:
        yield
    except BaseException as error:
        if output.has_recorded_failure and not isinstance(error, LeaseError):
            _report(output)
        raise


@contextmanager
def _reporting(output: Output) -> Iterator[None]:
    with _reporting_failure(output), output.recording_failure(has_lease=True):
        yield
    _report(output)


def _report(output: Output) -> None:
    """A report that fails is only a warning: no result depends on it."""
    from pipelines.report.page.page import update_report
    from pipelines.report.prometheus import COUNTS_KEY, write_counts

    summary, ledger = output.summary, getattr(output, "ledger", None)
    with _as_warning(summary, COUNTS_KEY):
        write_counts(output.store, summary)
    with _as_warning(summary, REPORT_KEY), summary.timing("report"):
        update_report(output.store, ledger, output.config.input_store)


@contextmanager
def _as_warning(summary: RunSummary, key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        summary.warnings.append(f"{key} was not written: {describe(error)}")
