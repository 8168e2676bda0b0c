"""Opening a scene from its description, with the media that the table of formats names."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module

from fusion.errors import InputError
from pipelines.errors import DamagedFileError, StorageError, describe, is_full
from pipelines.formats.kinds import kind_of
from pipelines.scenes.interface import OpenScene
from pipelines.spec import SceneSpec
from pipelines.storage import File, Store, names_of, stat


def media_of(name: str) -> type[OpenScene]:
    """`stills.Stills` or `clips.Clips`. Each is imported on demand, since FFmpeg is slow to."""
    media = kind_of(name).media
    return getattr(import_module(f"{__package__}.{media}"), media.capitalize())


def open_scene(spec: SceneSpec, store: Store | None) -> OpenScene:
    """Without a store, its keys are locations."""
    media, *others = set(map(media_of, spec.keys))
    if others:
        raise InputError("a clip can be fused only with another clip")
    return media(spec, files_of(spec, store))


def files_of(spec: SceneSpec, store: Store | None) -> Mapping[str, File]:
    """By key, its parts and then their sidecars. Those that were listed read as that version."""
    files = {}
    for key in (*spec.keys, *spec.sidecars):
        place, listed = (store, key) if store else (Store.at(key), ""), spec.listed.get(key)
        files[key] = File(*place, listed.size, listed.version) if listed else File.at(*place)
        files[key] = files[key]._replace(is_cut=bool(spec.options.area))
    return files | {
        part.key: files[part.key]._replace(
            sidecars={kind: files[key] for kind, key in part.companions.items()}
        )
        for part in spec.parts
    }


def refreshed(spec: SceneSpec, store: Store) -> SceneSpec:
    return replace(spec, listed={key: stat(store, key) for key in spec.listed})


def reason_for(error: Exception, spec: SceneSpec, store: Store | None) -> str:
    """One line that names a file, also if the error speaks only of roles."""
    if isinstance(error, DamagedFileError | StorageError) or is_full(error):
        return describe(error)
    files = files_of(spec, store)
    named = [*filter(None, [spec.external]), *(files[key] for key in spec.keys)]
    return f"{names_of(named)}: {describe(error)}"
