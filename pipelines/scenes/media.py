"""Opening a scene's files, with the media that the table of formats names for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import zip_longest
from typing import Self

from fusion.errors import InputError
from fusion.tasks import Task
from pipelines.archive.listing import Archive, SceneFiles
from pipelines.config.sources import SourceOptions
from pipelines.errors import DamagedFileError, StorageError, describe, is_full
from pipelines.formats.kinds import kind_of
from pipelines.scenes.interface import OpenScene
from pipelines.storage import File, Store, names_of, stat


def media_of(name: str) -> type[OpenScene]:
    """`stills.Stills` or `clips.Clips`. Each is imported on demand, since FFmpeg is slow to."""
    media = kind_of(name).media
    return getattr(import_module(f"{__package__}.{media}"), media.capitalize())


def open_scene(
    files: Sequence[File], files_per_role: Sequence[int], options: SourceOptions
) -> OpenScene:
    media, *others = {media_of(str(file)) for file in files}
    if others:
        raise InputError("a clip can be fused only with another clip")
    return media(files, files_per_role, options)


def reason_for(error: Exception, files: Sequence[File]) -> str:
    """One line that names a file, also if the error speaks only of roles."""
    names_one = isinstance(error, DamagedFileError | StorageError) or is_full(error)
    return describe(error) if names_one else f"{names_of(files)}: {describe(error)}"


@dataclass(frozen=True)
class SceneReader:
    """All that a worker needs to read any scene of an archive."""

    store: Store
    options: SourceOptions
    own_options: Mapping[str, SourceOptions] = field(default_factory=dict)

    @classmethod
    def of(cls, archive: Archive) -> Self:
        return cls(archive.store, archive.options, archive.own_options)

    @property
    def task(self) -> Task:
        return self.options.task

    def options_of(self, scene: SceneFiles) -> SourceOptions:
        return scene.own(self.own_options, self.options)

    def files(self, scene: SceneFiles) -> list[File]:
        """They read as the versions that were listed, or not at all."""
        sidecars = tuple(File(self.store, key, size, v) for key, (v, size) in scene.sidecars)
        listed = zip_longest(scene.keys, scene.stored, scene.described)
        return [File(self.store, key, size, v, sidecars, said) for key, (v, size), said in listed]

    def refreshed(self, scene: SceneFiles) -> SceneFiles:
        return scene._replace(
            stored=tuple(stat(self.store, key) for key in scene.keys),
            sidecars=tuple((key, stat(self.store, key)) for key, _ in scene.sidecars),
        )

    def open(self, scene: SceneFiles) -> OpenScene:
        opened = open_scene(self.files(scene), scene.files_per_role, self.options_of(scene))
        opened.timeline, opened.is_thinned = scene.timeline, scene.is_thinned
        return opened
