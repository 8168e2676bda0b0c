"""The pictures of one scene: its sources and its results, all on one grid and in one stretch."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fusion.engine.tiles import Region, Shape, whole
from fusion.scene.scene import Scene
from fusion.sources.bands import first_bands
from fusion.sources.display import Stretch, read_within
from fusion.sources.ranges import find_range
from fusion.sources.source import ArraySource, Image, Pixels, Source
from fusion.tasks import PANSHARPEN, SAR_OPTICAL
from pipelines.errors import first_line
from pipelines.formats.kinds import kind_of
from pipelines.formats.picture import Band
from pipelines.output.ledger.table import Row
from pipelines.report.findings.rows import Rows
from pipelines.report.links import link_to_result
from pipelines.report.pictures.degrees import Scale, grid_of, scale_of
from pipelines.report.pictures.reopening import Reopener, Sources, open_image
from pipelines.storage import File, Store

SIDE = 1280
_DETAIL_FROM_SIDE = 1.5 * SIDE
_DETAIL_SHAPE = (600, 900)
_LARGE_PIXELS = 2048**2
_MOST_LABELS = 12
_MOST_PIXELS_DECODED = 400_000_000
_MOST_PIXELS_PER_FILE = 32_000_000  # Beyond about this, a file is a raster with overviews.
_NOT_READ = {"output_version", "source_versions", "source_signature", "pixel_hashes", "scored"}
_RGB = ["red", "green", "blue"]
_SATELLITE_TASKS = (PANSHARPEN.name, SAR_OPTICAL.name)


class Layer(NamedTuple):
    name: str
    picture: Image
    row: Row | None = None
    """None for a source."""


class Viewer:
    """Opens each scene once, and no more of them than a report can afford."""

    def __init__(self, rows: Rows, reopener: Reopener, output: Store) -> None:
        self._rows, self._reopener, self._output = rows, reopener, output
        self._results: dict[str, dict[str, Row]] = defaultdict(dict)
        self._views: dict[tuple[str, ...], Views] = {}
        self._decoded: Counter[str] = Counter()

    def prepare(self, scenes: Iterable[str]) -> None:
        """Fetch their rows, in one pass over the table."""
        names = [name for name in self._rows.schema.names if name not in _NOT_READ]
        for row in self._rows.of_scenes(names, set(scenes) - self._results.keys()).to_pylist():
            if row["status"] == "ok":
                self._results[row["scene"]][row["label"]] = row

    def compared(self, scene: str, labels: Sequence[str]) -> "Views | None":
        """With the results of these labels."""
        results = self._results[scene]
        rows = [results[label] for label in labels if label in results]
        return self._open(rows[:_MOST_LABELS], "compared")

    def doubted(self, scene: str, *doubts: str) -> "Views | None":
        """With one result: the newest that has one of these doubts."""
        rows = sorted(
            self._results[scene].values(),
            key=lambda row: (any(code in doubts for code in row["doubts"] or ()), row["run"]),
        )
        return self._open(rows[-1:], "doubted")

    def _open(self, rows: Sequence[Row], purpose: str) -> "Views | None":
        """Each purpose has a budget of its own, and its first scene is always within that."""
        if not rows:
            return None
        key = (rows[0]["scene"], *(row["label"] for row in rows))
        if key not in self._views:
            pixels = (rows[0]["width"] or 1) * (rows[0]["height"] or 1)
            cost, spent = (
                min(pixels, _MOST_PIXELS_PER_FILE) * (len(rows) + 2),
                self._decoded[purpose],
            )
            if spent and spent + cost > _MOST_PIXELS_DECODED:
                return None
            self._decoded[purpose] += cost
            self._views[key] = Views(rows, self._reopener, self._output)
        return self._views[key]


class Views:
    """Of the whole scene, and of the middle of a large one at full resolution.

    Whatever cannot be read is left out, and `remarks` say why.
    """

    def __init__(self, rows: Sequence[Row], reopener: Reopener, output: Store) -> None:
        self.scene, self.task = rows[0]["scene"], rows[0]["task"]
        self.camera = rows[0]["camera"]
        self.size = rows[0]["width"], rows[0]["height"]
        self.doubts = list(dict.fromkeys(code for row in rows for code in row["doubts"] or ()))
        self.shared_doubts = [c for c in self.doubts if all(c in (r["doubts"] or ()) for r in rows)]
        self.mended = rows[0]["mended"] or []
        self.warnings = rows[0]["warnings"] or []
        self.links = {row["label"]: link_to_result(output, row["output"]) for row in rows}
        """To the results at full size."""
        is_clip = kind_of(rows[0]["output"]).media == "clips"
        self.clip = self.links[rows[0]["label"]] if is_clip else None
        self.whole: list[Layer] = []
        self.detail: list[Layer] = []
        self.originals: Sequence[Source] = ()
        """The sources before they were aligned, unless they are large."""
        self.degrees: list[list[Any]] = []
        self.scales: dict[str, Scale | None] = {}
        """By label."""
        self.remarks: list[str] = []
        self._shape: Shape = rows[0]["height"], rows[0]["width"]
        self._is_satellite = rows[0]["task"] in _SATELLITE_TASKS
        self._seconds = rows[0]["telling_at"] or 0.0
        self._stretches: dict[str, Stretch] = {}
        self._template: tuple[Source, Stretch] | None = None

        with self._remarking("The sources are not shown"):
            self._add_sources(sources := reopener.sources(rows[0]))
            self.scales = {row["label"]: scale_of(row, sources) for row in rows}
        self.extremes = rows[0]["t_min_c"], rows[0]["t_max_c"]
        if key := rows[0]["temperature"]:
            with self._remarking("Its degrees are not shown"):
                file = File.at(output, key)
                self.degrees = grid_of(_read_whole(open_image(file, 0), file))
        for row in rows:
            with self._remarking(f"The result of {row['label']} is not shown"):
                self._add_result(row, reopener.result_file(row))

    def _add_sources(self, sources: Sources) -> None:
        scene, self._seconds = sources.scene, sources.seconds
        self.remarks += filter(None, [sources.remark])
        if all(math.prod(source.shape) <= _MOST_PIXELS_PER_FILE for source in scene.originals):
            self.originals = scene.originals
        with self._remarking("The sources are not shown whole"), _scratch() as folder:
            if not all(_is_cheap_whole(source) for source in scene.originals):
                small = sources.reduced(max(scene.shape) / SIDE, folder)
            else:
                small = scene
            self.whole += self._source_layers(sources, small, whole(small.shape))
        if max(self._shape) > _DETAIL_FROM_SIDE:
            self.detail += self._source_layers(sources, scene, self._middle(scene.shape))
        if self._template:
            self.remarks += _on_bands(self._template[1].bands, sources.bands)

    def _source_layers(self, sources: Sources, scene: Scene, region: Region) -> list[Layer]:
        layers = []
        for n, name in sources.names.items():
            source = scene.sources[n]
            pixels, is_template = read_within(source, region, SIDE), n == scene.task.template
            if name not in self._stretches:
                value_range = None if self._needs_stretching(source) else scene.ranges[n]
                self._stretches[name] = Stretch.of(pixels, value_range, sources.bands * is_template)
            if is_template:
                self._template = source, self._stretches[name]
            layers.append(Layer(name, self._stretches[name].show(pixels)))
        return layers

    def _add_result(self, row: Row, file: File) -> None:
        result, stretch = open_image(file, self._seconds), None
        if self._template and self._is_satellite:  # The bands that were sharpened come first.
            result = first_bands(result, self._template[0].bands)
        with self._remarking(f"The result of {row['label']} is not shown whole"):
            pixels = _read_whole(result, file)
            stretch = self._stretch_of_result(result, pixels)
            self.whole.append(Layer(row["label"], stretch.show(pixels), row))
        if max(self._shape) > _DETAIL_FROM_SIDE:
            pixels = read_within(result, self._middle(result.shape), SIDE)
            stretch = stretch or self._stretch_of_result(result, pixels)
            self.detail.append(Layer(row["label"], stretch.show(pixels), row))

    def _stretch_of_result(self, result: Source, pixels: Pixels) -> Stretch:
        """The template's, so that a method which shifts colours is seen to."""
        if self._template:
            template, stretch = self._template
            if (template.dtype, template.bands) == (result.dtype, result.bands):
                return stretch
        stretch = Stretch.of(
            pixels, None if self._needs_stretching(result) else find_range([result])
        )
        self._template = self._template or (result, stretch)
        return stretch

    def _needs_stretching(self, source: Source) -> bool:
        return self._is_satellite and source.dtype.itemsize > 1

    def _middle(self, shape: Shape) -> Region:
        """The same ground on a grid of any scale."""
        spans = []
        for wanted, full, size in zip(_DETAIL_SHAPE, self._shape, shape, strict=True):
            start, scale = max(full - wanted, 0) // 8 * 4, size / full
            spans.append(slice(round(start * scale), round(min(start + wanted, full) * scale)))
        return spans[0], spans[1]

    @contextmanager
    def _remarking(self, loss: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # No picture is worth losing the report for.
            self.remarks.append(f"{loss}: {first_line(error)}")


def _on_bands(shown: Sequence[int], bands: Sequence[Band]) -> Iterator[str]:
    """Which are shown, unless they are plainly red, green and blue."""
    if len(shown) < 3 or len(bands) < 3 or [bands[n].colour for n in shown] == _RGB:
        return
    red, green, blue = (bands[n].name or f"band {n + 1}" for n in shown)
    yield f"Red shows {red}, green {green}, and blue {blue}."
    if not any(bands[n].name for n in shown):
        yield "The file does not say what its bands are, so the colours may be false."


def _is_cheap_whole(source: Source) -> bool:
    return isinstance(source, ArraySource) or math.prod(source.shape) <= _LARGE_PIXELS


def _read_whole(result: Source, file: File) -> Pixels:
    if _is_cheap_whole(result):
        return read_within(result, whole(result.shape), SIDE)
    from pipelines.report.pictures.overviews import reduced_copy  # GDAL is slow to import.

    with _scratch() as folder:
        small = open_image(reduced_copy(file, max(result.shape) / SIDE, folder / "result"))
        return read_within(small, whole(small.shape), SIDE)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
        yield Path(folder)
