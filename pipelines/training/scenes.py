"""An archive's scenes, split into those to train on and those to validate on."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

from fusion.aaf.batches import SCENES_IN_MEMORY, Pair, PairReader
from fusion.aaf.recipes import Recipe
from fusion.errors import InputError, SettingsError
from pipelines.archive import Archive, SceneFiles, SceneReader
from pipelines.errors import StorageError
from pipelines.storage import Store

_SCENES_PER_HELD_OUT = 5
_SKIPPED = "skipped"


def digest(*facts: object) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=6).hexdigest()


def require_enough_scenes(archive: Archive) -> None:
    if len(archive.scenes) < _SCENES_PER_HELD_OUT:
        raise SettingsError(
            f"{archive.reader.store.url} has {len(archive.scenes)} scene(s), too few to hold some "
            f"out for validation: training needs at least {_SCENES_PER_HELD_OUT}"
        )


@dataclass(frozen=True)
class Split:
    """Addresses, never pixels: each worker reads what it needs."""

    reader: SceneReader
    training: list[SceneFiles]
    held_out: list[SceneFiles]
    notes: Store
    """Where workers say which scenes they had to skip."""

    @classmethod
    def of(cls, archive: Archive, recipe: Recipe, workers: int, notes: Store) -> Self:
        """Scenes are ordered by a hash of their names, so every seed holds out the same ones."""
        scenes = sorted(archive.scenes, key=lambda scene: digest(scene.name))
        held_out = min(recipe.held_out, len(scenes) // _SCENES_PER_HELD_OUT)
        within_reach = workers * (SCENES_IN_MEMORY + recipe.steps)
        return cls(archive.reader, scenes[held_out:][:within_reach], scenes[:held_out], notes)

    def readers_for(self, worker: int, workers: int) -> list[PairReader]:
        """Workers share a small archive, and divide a large one."""
        is_small = len(self.training) <= max(SCENES_IN_MEMORY, workers)
        scenes = self.training if is_small else self.training[worker::workers]
        return [partial(self._read, scene) for scene in scenes]

    def validation_pairs(self) -> Iterator[Pair]:
        pairs = (pair for scene in self.held_out if (pair := self._read(scene)) is not None)
        if (first := next(pairs, None)) is None:
            raise InputError(f"no validation scene can be read: {self.skipped()[0]}")
        yield first
        yield from pairs

    def skipped(self) -> list[str]:
        """Why each scene that could not be read was left out."""
        folder = self.notes.beside(self.notes.locate(_SKIPPED))
        return sorted(folder.read(key).decode() for key in folder.list())

    def _read(self, scene: SceneFiles) -> Pair | None:
        try:
            windows = self.reader.read(scene.keys).scene.windows()
        except (InputError, StorageError) as error:
            self.notes.publish(f"{_SKIPPED}/{digest(scene.name)}.txt", str(error).encode())
            return None
        return windows[int(digest(scene.name), 16) % len(windows)].planes
