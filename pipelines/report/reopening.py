"""Opening the sources and the result of a row again, lined up as they were, but cheaply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import numpy as np

from fusion.catalogue import create_method
from fusion.errors import InputError
from fusion.preparation import Registration, prepare_scene
from fusion.resampling import Affine
from fusion.scene import Calibration, Scene
from fusion.sources import ArraySource, Source
from fusion.tasks import SAR_OPTICAL, Task, task_named
from pipelines.archive.pairing import band_of
from pipelines.archive.pairing.vocabulary import POLARISATIONS
from pipelines.config.sources import SourceOptions
from pipelines.formats.picture import Band
from pipelines.output.cameras import StoredSurveys
from pipelines.output.survey_files import decode_survey
from pipelines.output.table import Row
from pipelines.report.past import Run, sizes_in
from pipelines.scenes.media import is_clip
from pipelines.scenes.stills import File, open_stills
from pipelines.storage import Store

_MOST_FRAMES = 4
_MOST_PIXELS_REGISTERED = 32_000_000  # The search reads all of a scene.


@dataclass(frozen=True)
class Sources:
    scene: Scene
    names: Sequence[str]
    files: Sequence[Sequence[File]]
    """Those of each source; or just one, if the sources are its pages."""
    bands: tuple[Band, ...]
    """The template's, and so the result's."""
    options: SourceOptions
    remark: str | None = None

    def reduced(self, factor: float, folder: Path) -> Scene:
        """The scene from copies of its large rasters, with pixels `factor` times its own."""
        from pipelines.report.overviews import reduced_copy  # GDAL is slow to import.

        sizes = zip(self.files, self.scene.pixel_sizes, strict=False)
        files = [
            reduced_copy(file, factor / size, folder / f"{source}-{number}")
            for source, (group, size) in enumerate(sizes)
            for number, file in enumerate(group)
        ]
        stills = open_stills(files, list(map(len, self.files)), self.options)
        if not any(stills.placements):
            full, grid = self.scene, stills.sources[self.scene.task.grid]
            enlarging = Affine.stretching(grid.shape, full.shape)
            steps = zip(full.originals, stills.sources, full.calibration.transforms, strict=True)
            placements = [
                Affine.stretching(large.shape, small.shape) @ transform @ enlarging
                for large, small, transform in steps
            ]
            stills = replace(stills, placements=placements)
        return replace(stills, options=_registering(self.options, None)).scene()


class Reopener:
    def __init__(self, output: Store, runs: Sequence[Run], input_store: Store | None) -> None:
        self._output, self._runs, self._input = output, runs, input_store

    def result_file(self, row: Row) -> File:
        return _file(self._output, row["output"])

    def sources(self, row: Row) -> Sources:
        run, task = self._run_of(row), task_named(row["task"])
        store = self._input
        if store is None or (run.input and run.input != store.url):
            if not run.input:
                raise InputError("no recent run tells where the input is")
            store = (store or self._output).beside(run.input)
        names, groups = _grouped(row["sources"], task)
        files = [[_file(store, key) for key in keys] for keys in groups]

        # A stored survey is of all the frames of a stack.
        calibration = None if task.is_stack else self._camera_calibration(row, task)
        options, remark = _options(task, run), None
        is_search = isinstance(options.preparation.register, str) and not calibration
        if is_search and row["width"] * row["height"] > _MOST_PIXELS_REGISTERED:
            options = _registering(options, None)
            remark = "The sources are shown as they came, without their registration."
        if is_clip(row["sources"][0]):
            frames = [open_image(file) for [file] in files]
            scene = prepare_scene(task, frames, options.preparation, calibration=calibration)
            return Sources(scene, names, files, (), options, "These are the clips' first frames.")

        flat = [file for group in files for file in group]
        stills = open_stills(flat, list(map(len, files)), options)
        if len(stills.sources) != len(files):
            pages = _spread(len(stills.sources))
            names = [f"page {page + 1}" for page in pages]
            stills = replace(
                stills,
                sources=[stills.sources[page] for page in pages],
                placements=[stills.placements[page] for page in pages],
            )
        scene = stills.scene(calibration)
        return Sources(scene, names, files, stills.heritage.bands, options, remark)

    def _run_of(self, row: Row) -> Run:
        """The run that made the row; or else the last that found it current, and so read alike."""
        candidates = [run for run in self._runs if run.task == row["task"]]
        return max(
            [Run(run=""), *candidates],
            key=lambda run: (run.run == row["run"], row["label"] in run.settings, run.run),
        )

    def _camera_calibration(self, row: Row, task: Task) -> Calibration | None:
        digests = row["fingerprint"].split("-")
        key = row["camera"] and len(digests) > 2 and self._surveys.key(row["camera"], digests[1])
        if not key:
            return None
        method = create_method(row["method"], task, {}, self._output.read)
        return decode_survey(self._output.read(key), self._output.locate(key), method).calibration

    @cached_property
    def _surveys(self) -> StoredSurveys:
        return StoredSurveys(sizes_in(self._output, "cameras", ".safetensors"))


def open_image(file: File) -> Source:
    """An image, or the first frame of a clip."""
    if not is_clip(str(file)):
        return file.picture().pages[0]
    from pipelines.formats.clips import Clip  # FFmpeg is slow to import.

    [frame] = Clip(file).frames([0])
    return ArraySource(frame)


def _file(store: Store, key: str) -> File:
    """`key` may also be a location of its own, as that of another tool's result is."""
    if key.startswith("/") or "://" in key:
        store, key = store.beside(key), ""
    return File(store, key, store.stat(key).size)


def _grouped(keys: Sequence[str], task: Task) -> tuple[list[str], list[Sequence[str]]]:
    """The name and the files of each source that is shown."""
    if task.is_stack:
        frames = _spread(len(keys))
        return [f"frame {frame + 1}" for frame in frames], [[keys[frame]] for frame in frames]
    # Of the first roles, only radar comes as several files.
    radar = takewhile(lambda key: band_of(key) in POLARISATIONS, keys[:-1])
    first = max(len(list(radar)), 1) if task is SAR_OPTICAL else 1
    return list(task.roles), [keys[:first], keys[first:]]


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int).tolist()


def _options(task: Task, run: Run) -> SourceOptions:
    ranges, bands, nodata = (run.reading.get(key) or {} for key in ("ranges", "bands", "nodata"))
    nodata = {role: float(value) for role, value in nodata.items()}
    options = SourceOptions.checked(task, ranges, None, bands, nodata)
    register = run.reading.get("register")
    if isinstance(register, list):
        register = Affine(*register[0], *register[1])
    return _registering(options, register)


def _registering(options: SourceOptions, register: Registration) -> SourceOptions:
    return replace(options, preparation=replace(options.preparation, register=register))
