"""The work of a plan on the cluster. A listing gives no sizes, so it takes up to three stages.

1. Open each stale scene. Finish it if it is small; else survey it and cut it into pieces.
2. Fuse those pieces, staged in the output under the scene's fingerprint.
3. Assemble, score and publish each large scene.

Before them, each camera that has no stored survey gets one.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pipelines.cluster import Cluster
from pipelines.formats.kinds import kind_of
from pipelines.fuse.worker import Assembly, CameraWork, PieceWork, SceneWorker
from pipelines.output.output import Output
from pipelines.output.table import Row
from pipelines.plan.plan import Plan, Work

_SECONDS_PER_SCENE, _SECONDS_PER_PIXEL = 0.02, 0.4e-6
_SCENES_TO_SURVEY = (*range(8), *(2**n for n in range(3, 24)))  # Bad frames come in runs.


def survey_cameras(plan: Plan, output: Output, cluster: Cluster) -> Plan:
    """Store the missing surveys, and plan with them. A refresh takes each camera's last scene."""
    by_camera, surveys, refresh = defaultdict(list), output.surveys, plan.refreshes_cameras
    for scene in plan.archive.scenes[:: -1 if refresh else 1] if plan.stale else ():
        if scene.camera is not None:
            by_camera[scene.camera].append(scene)
    wanted = {
        surveys.next_stem(camera, recipe.digest): (own, recipe.label)
        for camera, own in by_camera.items()
        for recipe in plan.recipes
        if refresh or not recipe.camera_key(surveys, camera)
    }
    if not wanted:
        return plan
    worker = SceneWorker.of(plan, output)
    for position in _SCENES_TO_SURVEY:  # One at a time, since any may crash its process.
        work = [
            CameraWork(own[position], label, stem)
            for stem, (own, label) in wanted.items()
            if position < len(own)
        ]
        for block in cluster.map(worker.survey_camera, work, unit="cameras"):
            for stem, key in filter(None, block):
                surveys.add(key)
                wanted.pop(stem, None)
    return replace(Plan.of(plan.archive, plan.recipes, output), tile=plan.tile)


def fuse_scenes(plan: Plan, output: Output, cluster: Cluster) -> Iterator[list[Row]]:
    """Yield rows as their images are published."""
    worker = SceneWorker.of(plan, output)
    assemblies: dict[str, Assembly] = {}
    for outcomes in cluster.map(
        worker.fuse, plan.stale, unit="scenes", give_up=worker.give_up, seconds=_scene_seconds
    ):
        assemblies |= {a.split.folder: a for outcome in outcomes for a in outcome.assemblies}
        yield [row for outcome in outcomes for row in outcome.rows]

    pieces = [PieceWork(a.split, piece) for a in assemblies.values() for piece in a.pieces]
    pieces = [piece for piece in pieces if output.config.force or piece.key not in output.files]
    for block in cluster.map(
        worker.stage, pieces, unit="tiles", give_up=worker.give_up_piece, seconds=_piece_seconds
    ):
        for folder, seconds, failure in block:
            if assembly := assemblies.pop(folder, None):
                if not failure:
                    assemblies[folder] = assembly._replace(seconds=assembly.seconds + seconds)
                    continue
                if output.staging_to_keep is not None:
                    output.staging_to_keep.add(folder)
                yield [failure]

    ready = {(a.split.scene.name, a.split.step.label): a for a in assemblies.values()}
    for rows in cluster.map(
        worker.assemble, [*ready.values()], unit="large scenes", give_up=worker.give_up_assembly
    ):
        yield rows
        # Also after a failure, which a damaged piece may have caused.
        done = (ready[row["scene"], row["label"]] for row in rows)
        output.store.delete_all([PieceWork(a.split, p).key for a in done for p in a.pieces])


def _scene_seconds(work: Work) -> float:
    """This goes by file sizes, which is good enough to pack blocks."""
    sizes = zip(work.scene.keys, work.scene.stored, strict=True)
    pixels = sum(stored.size * kind_of(key).pixels_per_byte for key, stored in sizes)
    return len(work.steps) * (_SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * pixels)


def _piece_seconds(work: PieceWork) -> float:
    return _SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * work.piece.pixels
