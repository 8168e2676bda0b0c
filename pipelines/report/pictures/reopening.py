"""Opening the sources and the result of a row again, lined up as they were, but cheaply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fusion.errors import InputError
from fusion.scene.preparation import Registration
from fusion.scene.scene import Calibration, Scene
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from fusion.tasks import Task, task_named
from pipelines.archive.pairing import pair_by_layout
from pipelines.archive.timeline import Timeline
from pipelines.config.sources import SourceOptions
from pipelines.config.video import Clocks
from pipelines.formats.picture import Band
from pipelines.output.cameras.surveys import StoredSurveys, read_survey
from pipelines.output.ledger.table import Row
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.past import sizes_in
from pipelines.report.links import is_location
from pipelines.scenes.media import media_of, open_scene
from pipelines.scenes.stills.opening import Stills
from pipelines.storage import File, Store

_MOST_FRAMES = 4
_MOST_PIXELS_REGISTERED = 32_000_000  # The search reads all of a scene.


@dataclass(frozen=True)
class Sources:
    scene: Scene
    names: Mapping[int, str]
    """Of the sources to show, by their place in the scene."""
    files: Sequence[Sequence[File]]
    """Those of each source; or just one, if the sources are its pages."""
    bands: tuple[Band, ...]
    """The template's, and so the result's."""
    options: SourceOptions
    remark: str | None = None
    seconds: float = 0
    """How far into a clip they are."""

    def reduced(self, factor: float, folder: Path) -> Scene:
        """The scene from copies of its large rasters, with pixels `factor` times its own."""
        from pipelines.report.pictures.overviews import reduced_copy  # GDAL is slow to import.

        sizes = zip(self.files, self.scene.pixel_sizes, strict=False)
        files = [
            reduced_copy(file, factor / size, folder / f"{source}-{number}")
            for source, (group, size) in enumerate(sizes)
            for number, file in enumerate(group)
        ]
        stills = Stills(files, list(map(len, self.files)), _registering(self.options, None))
        if not any(stills.placements):
            full, grid = self.scene, stills.sources[self.scene.task.grid]
            enlarging = Affine.stretching(grid.shape, full.shape)
            steps = zip(full.originals, stills.sources, full.calibration.transforms, strict=True)
            stills.placements = [
                Affine.stretching(large.shape, small.shape) @ transform @ enlarging
                for large, small, transform in steps
            ]
        return stills.scene()


class Reopener:
    def __init__(
        self, output: Store, runs: Sequence[RunSummary], input_store: Store | None
    ) -> None:
        self._output, self._runs, self._input = output, runs, input_store

    def result_file(self, row: Row) -> File:
        return _file(self._output, row["output"])

    def sources(self, row: Row) -> Sources:
        run, task = self._run_of(row), task_named(row["task"])
        own = (run.own_reading.get(row.get(origin) or "") for origin in ("camera", "sensor"))
        store, reading = self._input, next(filter(None, own), run.reading)
        if store is None or (run.input and run.input != store.url):
            if not run.input:
                raise InputError("no recent run tells where the input is")
            store = (store or self._output).beside(run.input)
        names, groups = _grouped(row, task)
        sidecars = tuple(_file(store, key) for key in row["sidecars"] or ())
        files = [[_file(store, key)._replace(sidecars=sidecars) for key in keys] for keys in groups]

        # A stored survey is of all the frames of a stack.
        calibration = None if task.is_stack else self._camera_calibration(row)
        options, remark = replace(_options(task, reading), clocks=_clocks(reading, row)), None
        is_search = isinstance(options.preparation.register, str) and not calibration
        if is_search and row["width"] * row["height"] > _MOST_PIXELS_REGISTERED:
            options = _registering(options, None)
            remark = "The sources are shown as they came, without their registration."
        flat = [file for group in files for file in group]
        opened = open_scene(flat, list(map(len, files)), options)
        if row["segment_starts"] is not None:
            opened.timeline = Timeline(tuple(row["segment_starts"]))
        scene, shown = opened.scene(calibration, share=0), dict(enumerate(names))
        if len(scene.sources) != len(files):
            shown = {page: f"page {page + 1}" for page in _spread(len(scene.sources))}
        if len(opened.shares(2)) > 1:
            remark = "The pictures are of the first moment that both clips have."
        return Sources(
            scene, shown, files, opened.metadata.bands, options, remark, opened.seconds_at(0)
        )

    def _run_of(self, row: Row) -> RunSummary:
        """The run that made the row; or else the last that found it current, and so read alike."""
        candidates = [run for run in self._runs if run.task == row["task"]]
        return max(
            [RunSummary(run=""), *candidates],
            key=lambda run: (run.run == row["run"], row["label"] in run.settings, run.run),
        )

    def _camera_calibration(self, row: Row) -> Calibration | None:
        digests = row["fingerprint"].split("-")
        key = (
            row["camera"]
            and len(digests) > 2
            and self._surveys.key_with(row["camera"], None, digests[2])
        )
        if not key:
            return None
        return read_survey(self._output, key, None).calibration

    @cached_property
    def _surveys(self) -> StoredSurveys:
        return StoredSurveys(sizes_in(self._output, "cameras", ".safetensors"))


def open_image(file: File, seconds: float = 0) -> Source:
    """An image, or the frame that is so far into a clip."""
    return media_of(str(file)).first_picture(file, seconds)


def _file(store: Store, key: str) -> File:
    """`key` may also be a location of its own, as that of another tool's result is."""
    return File.at(store.beside(key)) if is_location(key) else File.at(store, key)


def _grouped(row: Row, task: Task) -> tuple[list[str], list[Sequence[str]]]:
    """The name and the files of each source that is shown."""
    keys = row["sources"]
    if task.is_stack:
        frames = _spread(len(keys))
        return [f"frame {frame + 1}" for frame in frames], [[keys[frame]] for frame in frames]
    counts = row["files_per_role"]
    if counts is None:  # Release 0.1 did not record them.
        counts = next(iter(pair_by_layout(keys, task.roles).files_per_role.values()), None)
    first = counts[0] if counts else 1
    return list(task.roles), [keys[:first], keys[first:]]


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int).tolist()


def _options(task: Task, reading: Mapping[str, Any]) -> SourceOptions:
    ranges, bands, nodata = (reading.get(key) or {} for key in ("ranges", "bands", "nodata"))
    nodata = {role: float(value) for role, value in nodata.items()}
    palettes, masks = (reading.get(key, {}) for key in ("palettes", "masks"))
    options = SourceOptions.checked(task, ranges, None, bands, nodata, palettes, masks)
    register = reading.get("register")
    if isinstance(register, list):
        register = Affine(*register[0], *register[1])
    return _registering(options, register)


def _clocks(reading: Mapping[str, Any], row: Row) -> Clocks:
    """With the offset that the run found, which spares the search. Release 0.1 read no clocks."""
    clocks = Clocks(*reading["clocks"]) if "clocks" in reading else Clocks(are_read=False)
    is_found = clocks.is_auto and row["clock_offset"] is not None
    return clocks._replace(ahead=row["clock_offset"] if is_found else clocks.ahead, is_auto=False)


def _registering(options: SourceOptions, register: Registration) -> SourceOptions:
    return replace(options, preparation=replace(options.preparation, register=register))
