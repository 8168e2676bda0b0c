"""An archive's scenes, split into those to train on and those to validate on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

from fusion.errors import InputError
from fusion.methods.learned.batches import SCENES_IN_MEMORY, Pair, PairReader
from fusion.methods.learned.holdout import hold_out, require_enough
from fusion.methods.learned.settings import TrainingSettings
from fusion.scene.scene import Scene
from pipelines.archive.listing import Archive
from pipelines.errors import StorageError
from pipelines.scenes.media import media_of, open_scene
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from pipelines.training.names import digest

_SHOTS_OF_A_CLIP = 16
_SKIPPED = "skipped"


class Shot(NamedTuple):
    """A scene to learn from or, of a clip, the frames at a share of its length."""

    scene: SceneSpec
    share: float | None = None

    @property
    def name(self) -> str:
        return self.scene.name if self.share is None else f"{self.scene.name}@{self.share}"


class ShotReader(NamedTuple):
    store: Store

    def read(self, shot: Shot) -> Scene:
        return open_scene(shot.scene, self.store).scene(share=shot.share)


def require_enough_scenes(archive: Archive, *, fine_tunes: bool) -> None:
    require_enough(_groups(archive), archive.store.url, fine_tunes=fine_tunes)


def _groups(archive: Archive) -> list[list[Shot]]:
    """Shots that are too alike to validate on one and train on another: a camera's, or a clip's.

    The smallest come first, as holding them out costs least. Hashes of their names break ties, so
    every seed holds out the same ones.
    """
    groups: defaultdict[str, list[Shot]] = defaultdict(list)
    for scene in archive.scenes:
        shares = media_of(scene.keys[0]).shares(_SHOTS_OF_A_CLIP)
        groups[scene.camera or scene.name] += [Shot(scene, share) for share in shares]
    return [groups[name] for name in sorted(groups, key=lambda n: (len(groups[n]), digest(n)))]


@dataclass(frozen=True)
class SceneSplit:
    """Addresses, never pixels: each worker reads what it needs."""

    reader: ShotReader
    training: list[Shot]
    held_out: list[Shot]
    notes: Store
    """Where workers say which scenes they had to skip."""

    @classmethod
    def of(cls, archive: Archive, settings: TrainingSettings, workers: int, notes: Store) -> Self:
        *parts, wanted = hold_out(_groups(archive), settings.held_out)
        training, held_out = (sorted(part, key=lambda shot: digest(shot.name)) for part in parts)
        within_reach = workers * (SCENES_IN_MEMORY + settings.steps)
        return cls(ShotReader(archive.store), training[:within_reach], held_out[:wanted], notes)

    def readers_for(self, worker: int, workers: int) -> list[PairReader]:
        """Workers share a small archive, and divide a large one."""
        is_small = len(self.training) <= max(SCENES_IN_MEMORY, workers)
        shots = self.training if is_small else self.training[worker::workers]
        return [partial(self._read, shot) for shot in shots]

    def validation_pairs(self, worker: int = 0, workers: int = 1) -> Iterator[Pair]:
        pairs = map(self._read, self.held_out[worker::workers])
        return (pair for pair in pairs if pair is not None)

    def require_validation(self) -> None:
        if next(self.validation_pairs(), None) is None:
            raise InputError(f"no validation scene can be read: {self.skipped()[0]}")

    def skipped(self) -> list[str]:
        """Why each scene that could not be read was left out."""
        folder = self.notes.beside(self.notes.locate(_SKIPPED))
        return sorted(folder.read(key).decode() for key in folder.list())

    def _read(self, shot: Shot) -> Pair | None:
        scene = shot.scene
        try:
            windows = self.reader.read(shot).windows()
        except (InputError, StorageError) as error:
            self.notes.publish(f"{_SKIPPED}/{digest(scene.name)}.txt", str(error).encode())
            return None
        # Of a scene with nodata, only the windows that have the most data.
        most = max(window.valid.mean() for window in windows)
        fullest = [window for window in windows if window.valid.mean() >= 0.9 * most]
        return fullest[int(digest(shot.name), 16) % len(fullest)].planes
