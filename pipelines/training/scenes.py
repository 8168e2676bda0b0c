"""An archive's scenes, split into those to train on and those to validate on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from fusion.errors import InputError, SettingsError
from fusion.method import Window
from fusion.methods.learned.batches import SCENES_IN_MEMORY, Pair, PairReader
from fusion.methods.learned.holdout import hold_out, last_fifth_first, require_enough
from fusion.methods.learned.settings import TrainingSettings
from pipelines.archive.listing import Archive, open_archive
from pipelines.errors import StorageError
from pipelines.scenes.media import media_of
from pipelines.scenes.pooling import witnesses_among
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from pipelines.training.aligning import Aligner
from pipelines.training.config import TrainConfig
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


class Archives(NamedTuple):
    training: Archive
    validation: Archive | None
    names_cameras: bool
    """Whether the options say which scenes are a camera's."""
    finds_cameras: bool = True
    """Whether a camera that was found by its pictures counts too."""

    @classmethod
    def open(cls, config: TrainConfig) -> Self:
        validation = open_archive(other) if (other := config.for_validation) else None
        return cls(open_archive(config), validation, bool(config.camera or config.source))

    def camera_of(self, scene: SceneSpec) -> str | None:
        counts = self.finds_cameras or self.names_cameras or scene.is_timeline
        return scene.camera if counts else None

    def require_enough(self, *, fine_tunes: bool) -> None:
        """One camera that nobody has named is enough: its last fifth is then held out."""
        if not self.validation:
            groups = self._replace(finds_cameras=False).groups(self.training)
            require_enough(groups, self.training.store.url, fine_tunes=fine_tunes)
        elif shared := _files_of(self.training) & _files_of(self.validation):
            raise SettingsError(f"{min(shared)} is in both INPUT and --validation: keep them apart")

    def groups(self, archive: Archive) -> list[list[Shot]]:
        """Shots too alike to validate on one and train on another: a camera's, or a clip's.

        The smallest come first, as holding them out costs least. Hashes of their names break ties,
        so every seed holds out the same ones.
        """
        groups: defaultdict[str, list[Shot]] = defaultdict(list)
        for scene in archive.scenes:
            shares = media_of(scene.keys[0]).shares(_SHOTS_OF_A_CLIP)
            shots = [Shot(scene, share) for share in shares]
            groups[self.camera_of(scene) or scene.name] += shots
        ordered = [groups[n] for n in sorted(groups, key=lambda n: (len(groups[n]), digest(n)))]
        if ordered and self._is_found(ordered[-1][0].scene):
            # Else a few stray stills beside it would be all that is held out.
            ordered[-1:] = last_fifth_first(ordered[-1])
        return ordered

    def _is_found(self, scene: SceneSpec) -> bool:
        return self.camera_of(scene) != self._replace(finds_cameras=False).camera_of(scene)


def _files_of(archive: Archive) -> set[str]:
    return {archive.store.locate(key) for scene in archive.scenes for key in scene.keys}


def _aligner(archive: Archive, notes: Store) -> Aligner:
    cameras: defaultdict[str, list[SceneSpec]] = defaultdict(list)
    for scene in archive.scenes:
        if scene.camera is not None:
            cameras[scene.camera].append(scene)
    return Aligner(archive.store, {name: witnesses_among(cameras[name]) for name in cameras}, notes)


@dataclass(frozen=True)
class SceneSplit:
    """Addresses, never pixels: each worker reads what it needs."""

    training: list[Shot]
    held_out: list[Shot]
    aligners: tuple[Aligner, Aligner]
    """Of each of those, which may lie in another archive."""
    notes: Store
    """Where workers say which scenes they had to skip."""

    @classmethod
    def of(cls, archives: Archives, settings: TrainingSettings, workers: int, notes: Store) -> Self:
        groups = archives.groups(archives.training)
        if archives.validation:
            training, wanted = list(chain.from_iterable(groups)), settings.held_out
            held_out = list(chain.from_iterable(archives.groups(archives.validation)))
        else:
            training, held_out, wanted = hold_out(groups, settings.held_out)
        for part in (training, held_out):
            part.sort(key=lambda shot: digest(shot.name))
        within_reach = workers * (SCENES_IN_MEMORY + settings.steps)
        aligner = _aligner(archives.training, notes)
        other = _aligner(archives.validation, notes) if archives.validation else aligner
        return cls(training[:within_reach], held_out[:wanted], (aligner, other), notes)

    def readers_for(self, worker: int, workers: int) -> list[PairReader]:
        """Workers share a small archive, and divide a large one."""
        is_small = len(self.training) <= max(SCENES_IN_MEMORY, workers)
        shots = self.training if is_small else self.training[worker::workers]
        return [partial(self._read, self.aligners[0], shot) for shot in shots]

    def validation_pairs(self, worker: int = 0, workers: int = 1) -> Iterator[Pair]:
        pairs = (self._read(self.aligners[1], shot) for shot in self.held_out[worker::workers])
        return (pair for pair in pairs if pair is not None)

    def require_validation(self) -> None:
        if next(self.validation_pairs(), None) is None:
            raise InputError(f"no validation scene can be read: {self.skipped()[0]}")

    def skipped(self) -> list[str]:
        """Why each scene that could not be read was left out."""
        folder = self.notes.beside(self.notes.locate(_SKIPPED))
        return sorted(folder.read(key).decode() for key in folder.list())

    def _read(self, aligner: Aligner, shot: Shot) -> Pair | None:
        try:
            scene = aligner.scene(shot.scene, shot.share)
            windows = scene.windows()
        except (InputError, StorageError) as error:
            self.notes.publish(f"{_SKIPPED}/{digest(shot.scene.name)}.txt", str(error).encode())
            return None
        # Of a scene with nodata, only the windows that have the most data.
        most = max(window.valid.mean() for window in windows)
        fullest = [window for window in windows if window.valid.mean() >= 0.9 * most]
        window = fullest[int(digest(shot.name), 16) % len(fullest)]
        return _in_both_views(window) if scene.rim and any(scene.rim.widths) else window.planes


def _in_both_views(window: Window) -> Pair:
    """Without the margins that one sensor does not see."""
    spans = []
    for shares in (window.valid.mean(1), window.valid.mean(0)):
        first, last = np.flatnonzero(shares >= 0.9 * shares.max())[[0, -1]]
        spans.append(slice(first, last + 1))
    return window.planes[:, spans[0], spans[1]]
