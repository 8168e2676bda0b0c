"""Fusing one scene from files, without Ray."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from fusion.catalogue import create_method, default_method
from fusion.errors import InputError, SettingsError
from fusion.quality.metrics import select_metrics
from pipelines.archive.describing import describe_files
from pipelines.archive.whole_scenes import holds_photograph
from pipelines.cluster import Cluster, LocalCluster, Progress, ThreadCluster
from pipelines.config.jobs import SceneConfig
from pipelines.formats.kinds import KINDS, WRITTEN, kind_of, suffix_of
from pipelines.scenes.interface import Rendered, Rendering, Request
from pipelines.scenes.media import open_scene, reason_for
from pipelines.storage import File, Store
from pipelines.storage.spool import spooling
from pipelines.words import without_extension


@spooling()
def fuse_files(
    locations: Sequence[str], output: str, config: SceneConfig, progress: Progress
) -> Rendered:
    """Fuse the files into `output`, in the format that its suffix names.

    Files beyond the task's roles are more bands of the last one. A radiometric JPEG that holds
    its own photograph fills both.
    """
    options = config.source_options
    metrics = select_metrics(config.metrics, options.task.default_metrics)
    task, stores, target = options.task, list(map(Store.at, locations)), Store.at(output)
    for location in (output, temperatures_beside(output)):
        if Store.at(location) in stores:
            raise SettingsError(f"{location} is one of the sources, which are never written to")
    if len(stores) == 1 and task.roles[0] == "infrared":
        if not holds_photograph(File.at(stores[0])):
            raise InputError(f"{stores[0].url} holds no photograph of its own: give a visible too")
        stores *= 2
    file_format = _format_of(output, locations[0])
    name = config.method or default_method(task, config.set, _read_model)
    chosen = create_method(name, task, config.set, _read_model)
    spec = describe_files(stores, options)
    request = Request(name, chosen, file_format, metrics, **config.video)
    try:
        with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            rendering = open_scene(spec, None).rendering(request)
            if len(pieces := rendering.pieces(config.tile)) > 1:
                with _cluster_for(rendering, progress) as cluster:
                    result = rendering.render_pieces(pieces, Path(folder), cluster)
            else:
                result = rendering.render(Path(folder))
            target.publish_file("", result.file)
            if result.temperatures:
                Store.at(temperatures_beside(output)).publish_file("", result.temperatures.raster)
    except InputError as error:
        raise InputError(reason_for(error, spec, None)) from None
    return result


@contextmanager
def _cluster_for(rendering: Rendering, progress: Progress) -> Iterator[Cluster]:
    """Where pieces take all the cores, OpenCV's own threads would only spin."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1 if rendering.is_thread_safe else usual)
    try:
        yield (ThreadCluster if rendering.is_thread_safe else LocalCluster)(progress)
    finally:
        cv2.setNumThreads(usual)


def temperatures_beside(output: str) -> str:
    return f"{without_extension(output)}.temperature.tif"


def _read_model(location: str) -> bytes:
    return Store.at(location).read()


def _format_of(output: str, source: str) -> Any:
    """None where such a source can be written in only one."""
    fitting = {name: KINDS[name] for name in WRITTEN if KINDS[name].media == kind_of(source).media}
    for name, kind in fitting.items():
        if suffix_of(output) in kind.suffixes:
            return name if len(fitting) > 1 else None
    suffixes = " or ".join(kind.suffixes[0] for kind in fitting.values())
    raise SettingsError(f"{output}: the name must end in {suffixes}")
