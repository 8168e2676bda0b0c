"""`nightfuse fuse`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from fusion.errors import SettingsError
from jobs import options
from jobs.output import ExitCode, complain, counted, progress, say, say_list
from pipelines.cluster.nodes import vanishes_with_job
from pipelines.config import FuseConfig
from pipelines.demo import make_demo_archive
from pipelines.fusing import FuseRun
from pipelines.summary import RunSummary

_CONFIG_VARIABLE, _CONFIG_FILE = "NIGHTFUSE_CONFIG", "nightfuse.toml"
_MOST_LISTED = 10


def fuse(
    input: options.Input = None,
    output: options.Output = None,
    config: options.Config = None,
    task: options.Task = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="A method or a variant. May repeat.")
    ] = None,
    settings: options.Settings = None,
    source: options.Sources = None,
    manifest: options.Manifest = None,
    ranges: options.Ranges = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    register: options.Register = None,
    time_tolerance: options.TimeTolerance = None,
    camera: options.Cameras = None,
    refresh_cameras: Annotated[
        bool, Option("--refresh-cameras", help="Survey each camera anew, from its last scene.")
    ] = False,
    tile: options.Tile = None,
    video_qp: options.VideoQp = None,
    metrics: options.Metrics = None,
    format: Annotated[
        str | None, Option("--format", metavar="png|jpeg|tiff", help="[default: PNG if it fits]")
    ] = None,
    only: options.Only = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and do nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Redo current results too.")] = False,
    max_failures: Annotated[
        int | None, Option(metavar="N", help="Failed scenes that still exit 0. [default: 0]")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Fuse the synthetic demo archive.")] = False,
) -> ExitCode:
    """Fuse what is new or changed in an archive.

    Without INPUT and OUTPUT it follows $NIGHTFUSE_CONFIG, else ./nightfuse.toml; with neither, it
    fuses a synthetic demo archive.
    """
    flags = options.as_config_keys(locals())
    if flags.pop("demo", False) and (input or config):
        raise SettingsError("--demo takes no INPUT, OUTPUT or --config")
    if not (input or config or demo):
        config = _usual_config()
    if not (input or config):
        flags["input"], flags["output"] = _prepare_demo()
    run = FuseRun(FuseConfig.load(config, flags))
    _show_plan(run.summary)
    if run.config.dry_run:
        _show_details(run)
        return ExitCode.DONE
    summary = run.execute(progress)
    _show_outcome(summary)
    return ExitCode.DONE if summary.status == "ok" else ExitCode.SCENES_FAILED


def _usual_config() -> str | None:
    local = _CONFIG_FILE if Path(_CONFIG_FILE).exists() else None
    return os.environ.get(_CONFIG_VARIABLE) or local


def _prepare_demo() -> tuple[str, str]:
    if os.access(Path.cwd(), os.W_OK) and not vanishes_with_job(Path.cwd()):
        folder = Path.cwd() / "nightfuse-demo"
    else:
        folder = Path(tempfile.gettempdir()) / f"nightfuse-demo-{os.getuid()}"
    say("No archive was named, so this fuses the demo archive, which is synthetic.")
    make_demo_archive(folder / "input")
    return str(folder / "input"), str(folder / "output")


def _show_plan(summary: RunSummary) -> None:
    for warning in summary.warnings:
        complain(warning, "warning")
    say(
        f"{summary.input}: {counted(summary.scenes, f'{summary.task} scene')} paired, "
        f"{counted(len(summary.unpaired), 'file')} unpaired, {summary.ignored:,} ignored"
    )
    causes = ", ".join(f"{count:,} {cause}" for cause, count in summary.stale.items())
    stale = f"{sum(summary.stale.values()):,} stale" + (f" ({causes})" if causes else "")
    say(f"{', '.join(summary.settings)}: {summary.current:,} current, {stale}")


def _show_details(run: FuseRun) -> None:
    stale = [
        f"{work.scene.name} [{step.label}]: {step.cause} ({', '.join(work.scene.keys)})"
        for work in run.plan.work
        for step in work.steps
    ]
    say_list("Stale", stale, most=None)
    _show_problems(run.summary, most=None)
    say("This was a dry run: nothing was written.")


def _show_problems(summary: RunSummary, most: int | None) -> None:
    say_list("Unpaired", [f"{key}: {why}" for key, why in summary.unpaired.items()], most)
    failures = dict.fromkeys(f"{failure.scene}: {failure.error}" for failure in summary.failures)
    say_list("Failed", sorted(failures), most)


def _show_outcome(summary: RunSummary) -> None:
    _show_problems(summary, _MOST_LISTED)
    counts = [f"{summary.fused:,} fused"]
    if summary.with_warnings:
        counts[0] += f" ({summary.with_warnings:,} with warnings in the table)"
    if summary.scored:
        counts.append(f"{summary.scored:,} scored")
    counts += [f"{summary.current:,} current", f"{len(summary.failures):,} failed"]
    say(f"Done in {sum(summary.seconds.values()):.1f} s: {', '.join(counts)}.")
    for label in summary.settings:
        say(f"Pictures: {summary.output}/fused/{label}")
    say(f"Metrics:  {summary.output}/metrics.parquet")
