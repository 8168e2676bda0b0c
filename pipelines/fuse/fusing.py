"""The main job: fuse what is stale in an archive."""

from pathlib import Path
from typing import Any

from pipelines.archive.listing import open_archive
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.job import run_job
from pipelines.output.output import Output
from pipelines.output.runs.summary import RunSummary
from pipelines.plan.joining import defaults_in
from pipelines.plan.plan import Plan
from pipelines.plan.recipes import build_recipes


def fuse_archive(input: str | Path, output: str | Path, **options: Any) -> RunSummary:
    """Do what `nightfuse fuse INPUT OUTPUT` does. `options` are the keys of a config file.

    Raises a `fusion.NightfuseError` if nothing can start. Scenes that fail raise nothing: they
    are in the summary's `failures`.
    """
    config = FuseConfig.load(None, {"input": str(input), "output": str(output), **options})
    return run_job(config, plan_fusing)


def plan_fusing(config: FuseConfig, output: Output) -> Plan:
    recipes = build_recipes(config)
    if not config.names_method:
        former = defaults_in(output.ledger, config.task, config.parsed_area)
        for name in sorted(former - {recipes[0].method_name}):
            recipes += build_recipes(config, name)
    return Plan.of(
        output.meet(open_archive(config, output.contents, output.radar_scenes)),
        recipes,
        output,
        tile=config.tile,
        refreshes_cameras=config.refresh_cameras,
        follows_cameras=config.calibration == "follow",
    )
