"""Carrying out a planned run, and telling the user of its plan and its outcome."""

from collections.abc import Mapping

from fusion._support.compiled import is_first_use
from jobs.output import ExitCode, complain, counted, progress, say, say_list
from pipelines.cluster import local_workers
from pipelines.cluster.session import cluster_is_given
from pipelines.config.jobs import RunConfig
from pipelines.fuse.job import Planner, run_job
from pipelines.output.events.table import EVENTS_KEY
from pipelines.output.runs.records import REPORT_KEY
from pipelines.output.runs.summary import RunSummary
from pipelines.plan.plan import Plan
from pipelines.plan.recipes import EXTERNAL

_MOST_LISTED = 10


def carry_out(config: RunConfig, planner: Planner) -> ExitCode:
    summary = run_job(config, planner, _show_dry_run if config.dry_run else _show_start, progress)
    if not config.dry_run:
        _show_outcome(summary)
    elif summary.left:
        workers = counted(config.workers or local_workers(), "worker")
        say(f"The stale results would take about {_as_span(summary.left_seconds)} on {workers}.")
    if summary.prune_refusal:
        complain(summary.prune_refusal, "warning" if config.dry_run else "error")
        return ExitCode.DONE if config.dry_run else ExitCode.NOT_STARTED
    return ExitCode.SCENES_FAILED if summary.status == "failed" else ExitCode.DONE


def _show_plan(summary: RunSummary, plan: Plan) -> None:
    say(
        f"{summary.input}: {counted(summary.scenes, f'{summary.task} scene')} paired, "
        f"{counted(len(summary.unpaired), 'file')} unpaired, {summary.ignored:,} ignored"
        + (f", {len(summary.unsupported):,} unsupported" if summary.unsupported else "")
    )
    causes = _by_cause(summary.stale)
    stale = f"{sum(summary.stale.values()):,} stale" + (f" ({causes})" if causes else "")
    say(f"{', '.join(summary.settings)}: {summary.current:,} current, {stale}")


def _show_start(summary: RunSummary, plan: Plan) -> None:
    _show_plan(summary, plan)
    if plan.has_work and not cluster_is_given():
        tell_of_compiling()


def tell_of_compiling() -> None:
    if is_first_use():
        say("Compiling for this machine, which only the first run does: it takes a little longer.")


def _show_dry_run(summary: RunSummary, plan: Plan) -> None:
    _show_plan(summary, plan)
    stale = [
        f"{work.scene.name} [{step.label}]: {step.why} ({', '.join(work.scene.keys)})"
        for work in plan.stale
        for step in work.steps
    ]
    say_list("Stale", stale, most=None)
    _show_problems(summary, most=None)
    say("This was a dry run: nothing was written.")


def _show_problems(summary: RunSummary, most: int | None) -> None:
    for warning in summary.warnings:
        complain(warning, "warning")
    say_list("Skipped", [f"{key}: {why}" for key, why in summary.skipped.items()], most)
    unpaired = (each for each in summary.unpaired.items() if each[0] not in summary.skipped)
    say_list("Unpaired", [f"{key}: {why}" for key, why in unpaired], most)
    say_list("Unsupported", [f"{key}: {why}" for key, why in summary.unsupported.items()], most)
    kept = [f"{scene} [{label}]" for scene, label in summary.kept]
    say_list("Kept, though some sources are gone; --force fuses what is left", kept, most)
    flag = "--prune-anyway" if summary.prune_refusal else "--prune"
    fate = "now deleted" if summary.pruned else f"which {flag} deletes"
    orphans = [f"{scene} [{label}]" for scene, label in summary.orphans]
    say_list(f"Results whose sources are gone, {fate}", orphans, most)
    withdrawn = [f"{scene} [{label}]: {why}" for scene, label, why in summary.withdrawn]
    say_list(f"Withdrawn results, {fate}", withdrawn, most)
    say_list("Waiting", [f"{scene}: {why}" for scene, why in summary.waiting.items()], most)
    failures = dict.fromkeys(f"{failure.scene}: {failure.error}" for failure in summary.failures)
    say_list("Failed", sorted(failures), most)
    doubts = [f"{name}: {_by_cause(counts)}" for name, counts in summary.doubts_by_camera.items()]
    say_list(f"Doubts ({_by_cause(summary.doubts)}), by camera", doubts, most)
    last = {
        name: summary.deliveries[name].last_at[:16].replace("T", " ") for name in summary.silent
    }
    say_list("Silent", [f"{name}: nothing new since {at} UTC" for name, at in last.items()], None)
    alone = summary.partnerless.items()
    say_list("New files without a partner", [f"{name}: {count:,}" for name, count in alone], None)


def _by_cause(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.items())


def _as_span(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _show_outcome(summary: RunSummary) -> None:
    _show_problems(summary, _MOST_LISTED)
    own = [label for label, made in summary.settings.items() if made["method"] != EXTERNAL]
    counts = [f"{summary.fused:,} fused"] if own else []
    if summary.with_warnings:
        counts[0] += f" ({summary.with_warnings:,} with warnings in the table)"
    if summary.scored or not own:
        counts.append(f"{summary.scored:,} scored")
    counts += [f"{summary.current:,} current", f"{len(summary.failures):,} failed"]
    if summary.waiting:
        counts.append(f"{len(summary.waiting):,} waiting")
    if summary.doubtful:
        counts.append(f"{summary.doubtful:,} doubtful")
    say(f"Done in {sum(summary.seconds.values()):.1f} s: {', '.join(counts)}.")
    if summary.left:
        left, span = counted(summary.left, "stale result"), _as_span(summary.left_seconds)
        say(f"Out of time: {left} left for later runs, which will take about {span}.")
    if summary.events:
        cameras = _by_cause(
            {f"at {name}": n for name, n in summary.events_by_camera.items() if name}
        )
        new = f"{summary.new_events:,} new" + (f" ({cameras})" if cameras else "")
        say(f"Events:   {new}, {summary.events:,} in all: {summary.output}/{EVENTS_KEY}")
    for label in own:
        say(f"Pictures: {summary.output}/fused/{label}")
    say(f"Metrics:  {summary.output}/metrics.parquet")
    if not any(warning.startswith(REPORT_KEY) for warning in summary.warnings):
        say(f"Report:   {summary.output}/{REPORT_KEY}")
