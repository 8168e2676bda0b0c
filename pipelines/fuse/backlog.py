"""Doing as much of a plan as the run has time for, and telling how long the rest will take."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow.compute as pc

from pipelines.cluster import Cluster, local_workers
from pipelines.fuse.stages import fuse_scenes, scene_seconds
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.plan.plan import Plan, Work
from pipelines.plan.turns import in_turns

CORRECTION_SECONDS = 3600


def fuse_in_turns(
    plan: Plan, output: Output, cluster: Cluster, until: float
) -> Iterator[list[Row]]:
    """Yield rows as their images are published. What is left then is counted in the summary."""
    limit, turns = output.config.stop_after, in_turns(plan.stale, output.ledger)
    waiting, begun = {work.scene.name for work in plan.stale}, time.time()

    def turn(works: list[Work], until: float) -> Iterator[list[Row]]:
        for rows in fuse_scenes(replace(plan, stale=works), output, cluster, until):
            waiting.difference_update(row["scene"] for row in rows)
            yield rows

    yield from turn(turns.new, until)
    allowance = max(CORRECTION_SECONDS, time.time() - begun)
    yield from turn(turns.changed, until)
    yield from turn(turns.corrections, time.time() + allowance if limit is None else until)

    if left := [work for work in plan.stale if work.scene.name in waiting]:
        output.staging_to_keep, output.summary.is_whole = None, False
        done = [work for work in plan.stale if work.scene.name not in waiting]
        note_backlog(output, left, done, time.time() - begun)


def note_backlog(
    output: Output, left: Sequence[Work], done: Sequence[Work] = (), elapsed: float = 0
) -> None:
    """At the pace of the work that is `done`; or else on the workers that are known of."""
    usual, workers = _usual_seconds(output), output.config.workers or local_workers()

    def seconds(works: Sequence[Work]) -> float:
        return sum(
            (not step.row_to_score and usual.get(step.label)) or scene_seconds(Work(scene, [step]))
            for scene, steps in works
            for step in steps
        )

    output.summary.left = sum(len(work.steps) for work in left)
    pace = elapsed / seconds(done) if done else 1 / min(workers, len(left))
    output.summary.left_seconds = seconds(left) * pace


def _usual_seconds(output: Output) -> dict[str, float | None]:
    """What a worker has spent on a result, by label. A file's size knows nothing of the method."""
    rows = output.ledger.select(["label", "seconds"]).filter(pc.field("seconds").is_valid())
    means = rows.group_by("label").aggregate([("seconds", "mean")])
    return dict(zip(means["label"].to_pylist(), means["seconds_mean"].to_pylist(), strict=True))
