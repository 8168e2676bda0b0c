"""Fusing one scene from files, without Ray."""

import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from fusion.catalogue import create_method
from fusion.errors import InputError, SettingsError
from fusion.metrics import select_metrics
from pipelines.config.jobs import SceneConfig
from pipelines.errors import DamagedFileError
from pipelines.formats.writing import SUFFIXES, Format
from pipelines.scenes.media import is_clip, open_sources, start_rendering
from pipelines.scenes.rendering import Rendered, Request
from pipelines.scenes.stills import File, names_of
from pipelines.storage import Store


def fuse_files(locations: Sequence[str], output: str, config: SceneConfig) -> Rendered:
    """Fuse the files into `output`, in the format that its suffix names.

    Files beyond the task's roles are more bands of the last one.
    """
    options, metrics = config.source_options, select_metrics(config.metrics)
    task, stores, target = options.task, list(map(Store.at, locations)), Store.at(output)
    if target in stores:
        raise SettingsError(f"{output} is one of the sources, which are never written to")
    file_format, name = (
        _format_of(output, is_clip(locations[0])),
        config.method or task.default_method,
    )
    chosen = create_method(name, task, config.set, lambda model: Store.at(model).read())
    files = [File(store, "", store.stat().size) for store in stores]
    files_per_role = () if task.is_stack or len(files) <= 2 else (1, len(files) - 1)
    request = Request(name, chosen, file_format, metrics, video_qp=config.video_qp)
    try:
        with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            sources = open_sources(files, files_per_role, options)
            result = start_rendering(sources, request).render(Path(folder), config.tile)
            target.publish_file("", result.file)
    except DamagedFileError:
        raise
    except InputError as error:
        raise InputError(f"{names_of(files)}: {error}") from None
    return result


def _format_of(output: str, for_clips: bool) -> Format | None:
    suffix = PurePosixPath(output).suffix.lower()
    if for_clips and suffix == ".mp4":
        return None
    for file_format, suffixes in SUFFIXES.items():
        if suffix in suffixes and not for_clips:
            return file_format
    raise SettingsError(
        f"{output}: the name must end in {'.mp4' if for_clips else '.png, .jpg or .tif'}"
    )
