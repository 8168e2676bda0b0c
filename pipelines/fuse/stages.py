"""The work of a plan on the cluster. A listing gives no sizes, so it takes up to three stages.

1. Open each stale scene. Finish it if it is small; else survey it and cut it into pieces.
2. Fuse those pieces, staged in the output under the scene's fingerprint.
3. Join and publish each large scene.
"""

from collections.abc import Iterator

from pipelines.cluster import Cluster
from pipelines.formats.kinds import kind_of
from pipelines.fuse.worker import Assembly, PieceWork, SceneWorker
from pipelines.output.output import Output
from pipelines.output.table import Row
from pipelines.plan.plan import Plan, Work

_SECONDS_PER_SCENE, _SECONDS_PER_PIXEL = 0.02, 0.4e-6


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
