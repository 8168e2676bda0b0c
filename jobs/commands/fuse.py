"""`nightfuse fuse`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from fusion.errors import SettingsError
from jobs import options
from jobs.output import ExitCode, say
from jobs.runs import carry_out
from pipelines.cluster.nodes import vanishes_with_job
from pipelines.config.jobs import FuseConfig
from pipelines.demo import make_demo_archive
from pipelines.fuse.fusing import FuseRun

_CONFIG_VARIABLE, _CONFIG_FILE = "NIGHTFUSE_CONFIG", "nightfuse.toml"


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
    timeout: options.Timeout = None,
    lease: options.Lease = None,
    prune: options.Prune = False,
    dry_run: options.DryRun = False,
    force: options.Force = False,
    max_failures: options.MaxFailures = None,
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
    return carry_out(FuseRun(FuseConfig.load(config, flags)))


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
