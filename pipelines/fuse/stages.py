"""A run's passes over the cluster. A listing gives no sizes, so it takes up to three.

1. Open each stale scene. Finish it if it is small; else survey it and cut it into pieces.
2. Fuse those pieces, staged in the output under the scene's fingerprint.
3. Assemble, score and publish each large scene.

Before them, each camera that has no stored survey gets one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from pipelines.archive.listing import SceneFiles
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import Calls, Item, Result, fan_out
from pipelines.cluster.session import Demand
from pipelines.fuse.worker import Assembly, CameraWork, PieceWork, SceneWorker
from pipelines.output.cameras import StoredSurveys
from pipelines.output.table import Row
from pipelines.plan.plan import Work
from pipelines.scenes.media import is_clip

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""From a total and its unit, to a function that is told how many more are done."""

_SECONDS_PER_SCENE, _SECONDS_PER_PIXEL = 0.02, 0.4e-6
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")
_SCENES_TO_SURVEY = (*range(8), *(2**n for n in range(3, 24)))  # Bad frames come in runs.
_ALONE = 60.0  # An estimate, in seconds, that gives an item a block of its own.


@contextmanager
def no_progress(total: int, unit: str) -> Iterator[Callable[[int], None]]:
    yield lambda count: None


@dataclass
class Spread:
    """One pass: `fan_out`, with its progress shown."""

    demand: Demand
    check: NodeCheck
    progress: Progress
    _is_under_way: bool = False
    """From then on, a lost node only slows the run."""

    def __call__(
        self,
        unit: str,
        items: Sequence[Item],
        do: Callable[[Item], Result],
        give_up: Callable[[Item, Exception], Result],
        seconds: Callable[[Item], float] = lambda _: _ALONE,
    ) -> Iterator[list[Result]]:
        if items:
            with self.progress(len(items), unit) as advance:
                cluster = self.demand, self.check, self._is_under_way
                for results in fan_out(Calls(do, give_up), items, seconds, *cluster):
                    self._is_under_way = True
                    yield results
                    advance(len(results))


@dataclass(frozen=True)
class Passes:
    worker: SceneWorker
    spread: Spread
    unfinished: set[str]
    """Gains the folders of staged pieces whose scene the next run will try again."""

    def survey_cameras(
        self, scenes: Sequence[SceneFiles], surveys: StoredSurveys, *, refresh: bool
    ) -> None:
        """Add the missing surveys. With `refresh`, make all anew, from each camera's last scene."""
        by_camera = defaultdict(list)
        for scene in reversed(scenes) if refresh else scenes:
            if scene.camera is not None:
                by_camera[scene.camera].append(scene)
        wanted = {
            surveys.next_stem(camera, recipe.digest): (own, label)
            for camera, own in by_camera.items()
            for label, recipe in self.worker.recipes.items()
            if refresh or not surveys.key(camera, recipe.digest)
        }
        for position in _SCENES_TO_SURVEY:  # One at a time, since any may crash its process.
            work = [
                CameraWork(own[position], label, stem)
                for stem, (own, label) in wanted.items()
                if position < len(own)
            ]
            for block in self.spread("cameras", work, self.worker.survey_camera, lambda *_: None):
                for stem, key in filter(None, block):
                    surveys.add(key)
                    wanted.pop(stem, None)

    def fuse(self, work: Sequence[Work], staged: Collection[str]) -> Iterator[list[Row]]:
        """Yield rows as their images are published. `staged` are the keys of usable pieces."""
        worker = self.worker
        assemblies: dict[str, Assembly] = {}
        for outcomes in self.spread("scenes", work, worker.fuse, worker.give_up, scene_seconds):
            assemblies |= {a.split.folder: a for outcome in outcomes for a in outcome.assemblies}
            yield [row for outcome in outcomes for row in outcome.rows]

        pieces = [PieceWork(a.split, piece) for a in assemblies.values() for piece in a.pieces]
        pieces = [piece for piece in pieces if piece.key not in staged]
        for block in self.spread(
            "tiles", pieces, worker.stage, worker.give_up_piece, _piece_seconds
        ):
            for folder, seconds, failure in block:
                if assembly := assemblies.pop(folder, None):
                    if failure:
                        self.unfinished.add(folder)
                        yield [failure]
                    else:
                        assemblies[folder] = assembly._replace(seconds=assembly.seconds + seconds)

        ready = {(a.split.scene.name, a.split.step.label): a for a in assemblies.values()}
        large = list(ready.values())
        for rows in self.spread("large scenes", large, worker.assemble, worker.give_up_assembly):
            yield rows
            # Also after a failure, which a damaged piece may have caused.
            done = (ready[row["scene"], row["label"]] for row in rows)
            worker.output.delete_all([PieceWork(a.split, p).key for a in done for p in a.pieces])


def scene_seconds(work: Work) -> float:
    """This goes by file sizes, which is good enough to pack blocks."""
    pixels = sum(
        stored.size * (100 if is_clip(key) else 6 if key.lower().endswith(_LOSSY_SUFFIXES) else 1)
        for key, stored in zip(work.scene.keys, work.scene.stored, strict=True)
    )
    return len(work.steps) * (_SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * pixels)


def _piece_seconds(work: PieceWork) -> float:
    return _SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * work.piece.pixels
