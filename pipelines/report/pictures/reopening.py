"""Opening the sources and the result of a row again, lined up as they were, but cheaply."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fusion.errors import InputError
from fusion.quality.health.cures import Cure
from fusion.scene.preparation import Preparation
from fusion.scene.scene import Calibration, Scene
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from fusion.sources.temperature import Thermometer
from fusion.sources.warps import tangent_of
from pipelines.formats.picture import Band
from pipelines.output.cameras.surveys import StoredSurveys, read_survey
from pipelines.output.ledger.table import Row
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.past import sizes_in
from pipelines.report.links import is_location
from pipelines.scenes.interface import OpenScene
from pipelines.scenes.media import files_of, media_of, open_scene
from pipelines.scenes.stills.opening import Stills
from pipelines.spec import SceneSpec
from pipelines.storage import File, Store

_MOST_FRAMES = 4
_SHARES = 2**20  # More than any clip has frames.
_MOST_PIXELS_REGISTERED = 32_000_000  # The search reads all of a scene.


@dataclass(frozen=True)
class Sources:
    scene: Scene
    names: Mapping[int, str]
    """Of the sources to show, by their place in the scene."""
    spec: SceneSpec
    store: Store
    bands: tuple[Band, ...]
    """The template's, and so the result's."""
    remark: str | None = None
    seconds: float = 0
    """How far into a clip they are."""
    thermometer: Thermometer | None = None

    def reduced(self, factor: float, folder: Path) -> Scene:
        """The scene from copies of its large rasters, with pixels `factor` times its own."""
        from pipelines.report.pictures.overviews import reduced_copy  # GDAL is slow to import.

        if self.spec.options.area or self.spec.options.dem:  # Copies are whole, and lack RPCs.
            if math.prod(self.scene.shape) > _MOST_PIXELS_REGISTERED:
                raise InputError("they are too large")
            return self.scene
        files, spec = dict(files_of(self.spec, self.store)), self.spec
        for source, size in zip(spec.sources, self.scene.pixel_sizes, strict=False):
            for key in (part.key for part in source.parts):
                place = folder / str(spec.keys.index(key))
                files[key] = reduced_copy(files[key], factor / size, place)
        stills = Stills(_reading(spec, _unregistered(spec), clouds="ignore"), files)
        if not any(stills.placements):
            full, grid = self.scene, stills.sources[self.scene.task.grid]
            enlarging = Affine.stretching(grid.shape, full.shape)
            steps = zip(full.originals, stills.sources, full.calibration.transforms, strict=True)
            stills.placements = [
                Affine.stretching(large.shape, small.shape) @ tangent_of(transform) @ enlarging
                for large, small, transform in steps
            ]
        return stills.scene()


class Reopener:
    def __init__(
        self, output: Store, runs: Sequence[RunSummary], input_store: Store | None
    ) -> None:
        self._output, self._runs, self._input = output, runs, input_store

    def result_file(self, row: Row) -> File:
        """Another tool's result has a location of its own."""
        output, key = self._output, row["output"]
        return File.at(output.beside(key)) if is_location(key) else File.at(output, key)

    def sources(self, row: Row) -> Sources:
        if not row["spec"]:
            raise InputError("its row does not describe them until the next run")
        spec, store = SceneSpec.from_json(row["spec"]), self._input_of(row)
        task, clocks, remark = spec.options.task, spec.options.clocks, None
        names = list(task.roles)
        if task.is_stack:
            frames = _spread(len(spec.sources))
            names = [f"frame {frame + 1}" for frame in frames]
            spec = replace(spec, sources=tuple(spec.sources[frame] for frame in frames))
        if clocks.is_auto and row["clock_offset"] is not None:  # That spares the search.
            clocks = clocks._replace(ahead=row["clock_offset"])

        # A stored survey is of all the frames of a stack.
        calibration = None if task.is_stack else self._camera_calibration(row)
        preparation = spec.options.preparation
        was_moved = preparation.register != "auto" or Cure.ALIGNED in (row["mended"] or ())
        is_search = preparation.search_for(task) and was_moved and not calibration
        if is_search and row["width"] * row["height"] > _MOST_PIXELS_REGISTERED:
            preparation = _unregistered(spec)
            remark = "The sources are shown as they came, without their registration."
        dem = spec.options.dem and spec.options.dem.reached_from(store)
        spec = _reading(spec, preparation, clocks=clocks._replace(is_auto=False), dem=dem)
        opened = open_scene(spec, store)
        was_left = row["mended"] is not None and not was_moved  # The rows of `score` do not say.
        if was_left and not calibration and _has_one_grid(opened):  # That spares the search.
            opened.options = replace(opened.options, preparation=_unregistered(spec))
        share = _share_at(opened, row["telling_at"])
        scene, shown = opened.scene(calibration, share), dict(enumerate(names))
        if len(scene.sources) != len(spec.sources):
            shown = {page: f"page {page + 1}" for page in _spread(len(scene.sources))}
        if len(opened.shares(2)) > 1:
            moment = "first moment that both clips have" if not share else "most telling moment"
            remark = f"The pictures are of the {moment}."
        bands, seconds = opened.metadata.bands, opened.seconds_at(share)
        return Sources(scene, shown, spec, store, bands, remark, seconds, opened.thermometer)

    def _input_of(self, row: Row) -> Store:
        """That of the run which made the row; or else of the last that found it current."""
        run = max(
            [RunSummary(run=""), *(run for run in self._runs if run.task == row["task"])],
            key=lambda run: (run.run == row["run"], row["label"] in run.settings, run.run),
        )
        if self._input and run.input in (None, "", self._input.url):
            return self._input
        if not run.input:
            raise InputError("no recent run tells where the input is")
        return (self._input or self._output).beside(run.input)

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


def _has_one_grid(opened: OpenScene) -> bool:
    if not isinstance(opened, Stills) or opened.clues.optics.stated:
        return False
    return len({source.shape for source in opened.sources}) == 1


def _share_at(opened: OpenScene, seconds: float | None) -> float:
    if not (seconds and opened.has_every_source):
        return 0
    return (
        bisect_left(range(_SHARES - 1), seconds, key=lambda n: opened.seconds_at(n / _SHARES))
        / _SHARES
    )


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int).tolist()


def _unregistered(spec: SceneSpec) -> Preparation:
    return replace(spec.options.preparation, register=None)


def _reading(spec: SceneSpec, preparation: Preparation, **options: Any) -> SceneSpec:
    return replace(spec, options=replace(spec.options, preparation=preparation, **options))
