"""Fusing one scene from files, without Ray."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from fusion.catalogue import create_method
from fusion.errors import SettingsError
from fusion.scene import check_ranges
from fusion.tasks import Task
from pipelines.images import SUFFIXES, Format
from pipelines.rendering import Rendered, render
from pipelines.sources import read_sources
from pipelines.storage import Store


def fuse_files(
    locations: Sequence[str],
    output: str,
    *,
    task: Task,
    method: str | None,
    settings: Mapping[str, Any],
    ranges: Mapping[str, Sequence[float]],
    metrics: Sequence[str],
) -> Rendered:
    """Fuse the files into `output`, in the format that its suffix names."""
    files, target, file_format = (
        list(map(Store.at, locations)),
        Store.at(output),
        _format_of(output),
    )
    if target in files:
        raise SettingsError(f"{output} is one of the sources, which are never written to")
    chosen = create_method(
        method or task.default_method, task, settings, lambda model: Store.at(model).read()
    )
    sources = read_sources([(file, "") for file in files], task, check_ranges(task, ranges))
    result = render(sources, chosen, file_format, metrics)
    target.publish("", result.data)
    return result


def _format_of(output: str) -> Format:
    for file_format, suffixes in SUFFIXES.items():
        if PurePosixPath(output).suffix.lower() in suffixes:
            return file_format
    raise SettingsError(f"{output}: the name must end in .png, .jpg or .tif")
