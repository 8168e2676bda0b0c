"""`nightfuse score`."""

from typing import Annotated

from typer import Argument, Option

from jobs import options
from jobs.output import ExitCode
from jobs.runs import carry_out
from pipelines.config.jobs import ScoreConfig
from pipelines.fuse.scoring import ScoreRun


def score(
    input: options.Input = None,
    fused: Annotated[str | None, Argument(metavar="FUSED", help="The other tool's images.")] = None,
    output: options.Output = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="Their name in the table. [default: FUSED's]")
    ] = None,
    pattern: Annotated[
        str | None, Option("--pattern", metavar="PATTERN", help="Their names: 'F{scene}.png'.")
    ] = None,
    config: options.Config = None,
    task: options.Task = None,
    source: options.Sources = None,
    manifest: options.Manifest = None,
    ranges: options.Ranges = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    register: options.Register = None,
    time_tolerance: options.TimeTolerance = None,
    camera: options.Cameras = None,
    metrics: options.Metrics = None,
    only: options.Only = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    wait: options.Wait = None,
    timeout: options.Timeout = None,
    lease: options.Lease = None,
    prune: options.Prune = False,
    dry_run: options.DryRun = False,
    force: options.Force = False,
    max_failures: options.MaxFailures = None,
) -> ExitCode:
    """Score images that another tool fused from an archive, into OUTPUT's table and report."""
    return carry_out(ScoreRun(ScoreConfig.load(config, options.as_config_keys(locals()))))
