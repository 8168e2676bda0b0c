"""The work of a plan on the cluster. A listing gives no sizes, so it takes up to three stages.

1. Open each stale scene. Finish it if it is small; else survey it and cut it into pieces.
2. Fuse those pieces, staged in the output under the scene's fingerprint.
3. Join and publish each large scene.
"""

import math
from collections.abc import Iterable, Iterator

from pipelines.cluster import Cluster
from pipelines.cluster.stage import Stage
from pipelines.formats.kinds import kind_of
from pipelines.fuse.worker import Assembly, PieceWork, SceneWorker, Staged
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.plan.plan import Plan, Work

_SECONDS_PER_SCENE, _SECONDS_PER_PIXEL = 0.02, 0.4e-6


def fuse_scenes(
    plan: Plan, output: Output, cluster: Cluster, until: float = math.inf
) -> Iterator[list[Row]]:
    """Yield rows as their images are published. Scenes begin in the plan's order, `until` then."""
    worker = SceneWorker.of(plan, output)
    opening = Stage(worker.fuse, "scenes", worker.give_up, scene_seconds, until)
    large = _LargeScenes(worker, output)
    opening.add(plan.stale)
    for stage, results in cluster.run(opening, large.staging, large.joining):
        if stage is opening:
            large.start(assembly for outcome in results for assembly in outcome.assemblies)
            yield [row for outcome in results for row in outcome.rows]
        elif stage is large.staging:
            yield [failure for staged in results if (failure := large.count(staged))]
        else:
            yield results
            large.clear(results)


class _LargeScenes:
    """Follows each from its first piece to its row."""

    def __init__(self, worker: SceneWorker, output: Output) -> None:
        self.staging = Stage(worker.stage, "tiles", worker.give_up_piece, _piece_seconds)
        self.joining = Stage(worker.assemble, "large scenes", worker.give_up_assembly)
        self._output = output
        self._lacking: dict[str, tuple[Assembly, int]] = {}
        """By folder, with the number of pieces that are still to come."""
        self._whole: dict[tuple[str, str], Assembly] = {}

    def start(self, assemblies: Iterable[Assembly]) -> None:
        staged = () if self._output.config.force else self._output.files
        for assembly in assemblies:
            pieces = [piece for piece in _pieces(assembly) if piece.key not in staged]
            self.staging.add(pieces)
            self._wait_for(assembly, len(pieces))

    def count(self, piece: Staged) -> Row | None:
        """Gives the scene's row, if this is the first of its pieces to fail."""
        if piece.folder not in self._lacking:
            return None
        assembly, lacking = self._lacking.pop(piece.folder)
        if not piece.failure:
            self._wait_for(assembly._replace(seconds=assembly.seconds + piece.seconds), lacking - 1)
        elif self._output.staging_to_keep is not None:
            self._output.staging_to_keep.add(piece.folder)
        return piece.failure

    def clear(self, rows: Iterable[Row]) -> None:
        """Also after a failure, which a damaged piece may have caused."""
        done = (self._whole.pop((row["scene"], row["label"])) for row in rows)
        self._output.store.delete_all([piece.key for each in done for piece in _pieces(each)])

    def _wait_for(self, assembly: Assembly, lacking: int) -> None:
        if lacking:
            self._lacking[assembly.split.folder] = assembly, lacking
        else:
            self._whole[assembly.split.scene.name, assembly.split.step.label] = assembly
            self.joining.add([assembly])


def _pieces(assembly: Assembly) -> list[PieceWork]:
    return [PieceWork(assembly.split, piece) for piece in assembly.pieces]


def scene_seconds(work: Work) -> float:
    """This goes by file sizes, which is good enough to pack blocks."""
    sizes = zip(work.scene.keys, work.scene.stored, strict=True)
    pixels = sum(stored.size * kind_of(key).pixels_per_byte for key, stored in sizes)
    return len(work.steps) * (_SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * pixels)


def _piece_seconds(work: PieceWork) -> float:
    return _SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * work.piece.pixels
