"""Scoring the images that another tool fused from an archive, into the same ledger."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from fusion.errors import SettingsError
from pipelines.archive.external import match_results
from pipelines.archive.listing import open_archive
from pipelines.config.jobs import ScoreConfig
from pipelines.errors import StorageError
from pipelines.fuse.job import run_job
from pipelines.output.output import Output
from pipelines.output.runs.summary import Orphan, RunSummary
from pipelines.plan.plan import Plan
from pipelines.plan.recipes import EXTERNAL, external_recipe
from pipelines.storage import File


def score_archive(
    input: str | Path, fused: str | Path, output: str | Path, **options: Any
) -> RunSummary:
    """Do what `nightfuse score INPUT FUSED OUTPUT` does, as `fuse_archive` does for `fuse`."""
    locations = {"input": str(input), "fused": str(fused), "output": str(output)}
    return run_job(ScoreConfig.load(None, locations | options), plan_scoring)


def plan_scoring(config: ScoreConfig, output: Output) -> Plan:
    archive = output.meet(open_archive(config, output.contents, output.radar_scenes))
    store, recipe, summary = config.fused_store, external_recipe(config), output.summary
    rows = output.ledger.select(["scene", "label", "method"])
    own = rows.filter(pc.field("label") == recipe.label)
    if set(own["method"].unique().to_pylist()) - {EXTERNAL}:
        raise SettingsError(
            f"{summary.output} has results of its own under {recipe.label!r}: "
            "choose another --label"
        )
    if not (listing := store.list()):
        raise StorageError(f"{store.url} does not exist, or holds no files")
    keys, left_over = match_results(archive.pairing.scenes, listing, config.pattern)
    if not keys:
        raise SettingsError(
            f"no file of {store.url} is named after a scene, such as "
            f"{archive.scenes[0].name!r}: describe their names with --pattern"
        )

    lacking = {scene.name for scene in archive.scenes} - keys.keys()
    scored = own["scene"].to_pylist()
    summary.orphans += [Orphan(scene, recipe.label) for scene in scored if scene in lacking]
    summary.unpaired = (
        summary.unpaired
        | dict.fromkeys(sorted(lacking), f"{store.url} has no image for it")
        | {store.locate(key): why for key, why in left_over.items()}
    )
    scenes = [
        replace(scene, external=File(store, key, listing[key].size, listing[key].version))
        for scene in archive.scenes
        if (key := keys.get(scene.name))
    ]
    return Plan.of(archive.with_scenes(scenes), [recipe], output)
