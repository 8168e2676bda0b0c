"""What every kind of media offers: an open scene, and its way to a finished file and scores."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import safetensors.numpy

from fusion._support.urls import without_secrets
from fusion.engine.tiles import Region, Shape
from fusion.method import Method
from fusion.quality.health import Doubt, Health
from fusion.quality.health.cures import Cure
from fusion.quality.scoring import Scores
from fusion.scene.registration.clues import NO_CLUES, Clues
from fusion.scene.scene import Alignment, Calibration, Scene
from fusion.scene.survey import Survey
from fusion.sources.ranges import Range
from fusion.sources.source import Image, Pixels, Source
from fusion.sources.temperature import Thermometer
from pipelines.cluster import Cluster, LocalCluster
from pipelines.config.lookout import Lookout
from pipelines.errors import DamagedTileError, StorageError, first_line
from pipelines.formats.picture import Metadata
from pipelines.formats.writing import Format
from pipelines.spec import SceneSpec
from pipelines.storage import File, Spliced, Store


class Piece(NamedTuple):
    """A part of the work that needs only the survey: a tile, or a span of time."""

    name: str
    extent: Any
    pixels: int


class Findings(NamedTuple):
    """What is learned of a scene only for its result: more columns of its row, and warnings."""

    columns: Mapping[str, Any] = {}
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Staging:
    """Rendered pieces in a folder of a store, each under its name."""

    store: Store
    folder: str
    pieces: Sequence[Piece]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.read, self.pieces)

    def read(self, piece: Piece) -> bytes:
        return self.store.read(f"{self.folder}/{piece.name}")

    def read_range(self, piece: Piece, start: int, length: int) -> bytes:
        return self.store.read_range(f"{self.folder}/{piece.name}", start, length)


class Temperatures(NamedTuple):
    """Of a radiometric scene, in degrees Celsius."""

    lowest: float
    highest: float
    raster: Spliced


class Rendered(NamedTuple):
    file: Path | Spliced
    shape: Shape
    scores: Scores
    warnings: tuple[str, ...]
    health: Health
    taken_at: datetime | None = None
    columns: Mapping[str, Any] = {}
    mended: tuple[Cure, ...] = ()
    temperatures: Temperatures | None = None


@dataclass(frozen=True)
class Request:
    """What to make of a scene."""

    method_name: str
    method: Method
    format: Format | None
    metrics: Sequence[str]
    video_qp: int | Literal["auto"] = field(default=0, kw_only=True)
    video_size: tuple[int, int] | None = field(default=None, kw_only=True)
    video_fps: float | None = field(default=None, kw_only=True)
    video_steady: bool = field(default=False, kw_only=True)
    lookout: Lookout | None = field(default=None, kw_only=True)
    """None if no events are looked for."""
    only_events: bool = field(default=False, kw_only=True)

    @property
    def settings(self) -> dict[str, Any]:
        """As they are recorded."""
        return json.loads(without_secrets(json.dumps(self.method.settings.model_dump(mode="json"))))


class Rendering(ABC):
    """Without a `survey`, it makes its own when that is first needed."""

    is_thread_safe = False
    """Whether threads may render pieces side by side, once it has its survey."""

    @property
    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def pieces(self, tile: int | None) -> list[Piece]:
        """How to share the work out. With one piece, it is not worth sharing."""

    @abstractmethod
    def render_piece(self, piece: Piece) -> bytes: ...

    @abstractmethod
    def assemble(self, pieces: Staging, folder: Path) -> Rendered:
        """Join the rendered pieces, in their order, into a file. `folder` is for its use."""

    def render(self, folder: Path) -> Rendered:
        """Do it all here."""
        return self.render_pieces(self.pieces(None), folder, LocalCluster())

    def render_pieces(self, pieces: Sequence[Piece], folder: Path, cluster: Cluster) -> Rendered:
        """With the pieces staged in `folder`, on a cluster that shares this process."""

        def stage(piece: Piece) -> None:
            data = self.render_piece(piece)
            try:
                (folder / piece.name).write_bytes(data)
            except OSError as error:
                problem = f"cannot write in {folder}: is its disk full? ({first_line(error)})"
                raise StorageError(problem) from error

        for _ in cluster.map(stage, pieces, unit="tiles"):
            pass
        return self.assemble(Staging(Store.at(folder.parent), folder.name, pieces), folder)

    @abstractmethod
    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        """Score a result that was stored earlier."""

    @abstractmethod
    def check(self, result: File) -> Health:
        """Check a result that was stored earlier."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is to be said of the sources once they are on one grid."""
        return ()

    def watch(self, shape: Shape) -> Mapping[str, Any]:
        """The columns that tell what moved in a stored result, if one scene alone can tell."""
        return {}

    def locate(self, result: File) -> Mapping[str, Any]:
        """The columns that say where and when a stored result was taken, and what it holds."""
        return {}


class OpenScene(ABC):
    """A scene, and by their keys the files that it names."""

    metadata = Metadata()
    thermometer: Thermometer | None = None
    """For the values of its infrared, if they tell degrees."""
    taken_at: datetime | None = None
    warnings: tuple[str, ...] = ()
    mended: tuple[Cure, ...] = ()
    """What was cured in reading it."""
    has_negative = False
    """Whether white is zero in some file, which is read as a viewer shows it."""
    has_every_source = True
    """If not, it is passed through, and has no `scene`."""

    def __init__(self, spec: SceneSpec, files: Mapping[str, File]) -> None:
        self.spec, self.options = spec, spec.options
        self.files = [files[key] for key in spec.keys]

    @property
    @abstractmethod
    def doubts(self) -> frozenset[Doubt]:
        """What is known against the scene from its files, before any check of its pixels."""

    @property
    def clues(self) -> Clues:
        """What tells how its sensors lie on one another, beside the pixels of its `scene`."""
        return NO_CLUES

    def cures_under(self, calibration: Calibration) -> tuple[Cure, ...]:
        return self.mended + (Cure.ALIGNED,) * (calibration.alignment is Alignment.FOUND)

    def assume_ranges(self, ranges: Sequence[Range]) -> None:
        """For the sources whose range the user has not given."""
        given, known = self.options.preparation, zip(self.options.task.roles, ranges, strict=False)
        preparation = replace(given, ranges={**dict(known), **given.ranges})
        self.options = replace(self.options, preparation=preparation)

    @staticmethod
    def shares(count: int) -> Sequence[float | None]:
        """Where to take up to `count` different samples of such a scene. None is all of it."""
        return [None]

    @staticmethod
    @abstractmethod
    def first_picture(file: File, seconds: float = 0) -> Source:
        """Of a clip, the first that is so many seconds into it."""

    def seconds_at(self, share: float) -> float:
        """How far into the result the `scene` at that share lies."""
        return 0

    @abstractmethod
    def scene(self, calibration: Calibration | None = None, share: float | None = None) -> Scene:
        """The sources on one grid: at a share of the way through them, if they last a while."""

    def clear(self, scene: Scene, *, at_any_cost: bool = False) -> Scene:
        """`scene` with no data under clouds: unless too little is left, or `at_any_cost`."""
        return scene

    @property
    def carried(self) -> Source | None:
        """Bands on the result's grid that follow the fused ones, as they are."""
        return None

    @property
    def result_metadata(self) -> Metadata:
        """With the carried bands."""
        return self.metadata

    def in_colour(self) -> "OpenScene":
        """Without the band files that follow red, green and blue, if there are any."""
        return self

    def findings(self, shape: Shape, scene: Scene, bands: int | None = None) -> Findings:
        """For a result of that shape. `bands` is how many a stored one has."""
        return Findings()

    @abstractmethod
    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering: ...


def pack_arrays(arrays: dict[str, Image]) -> bytes:
    """Staged data comes back from storage that others may write to, so it is never a pickle."""
    return safetensors.numpy.save({key: np.ascontiguousarray(a) for key, a in arrays.items()})


def unpack_arrays(data: bytes) -> dict[str, Image]:
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise DamagedTileError from error


def pack_parts(parts: Iterable[tuple[Region, Pixels]]) -> bytes:
    arrays = {}
    for (rows, cols), (values, valid) in parts:
        corner = f"{rows.start},{cols.start}"
        arrays[corner] = values.transpose(2, 0, 1)
        if valid is not None:
            arrays[f"valid {corner}"] = valid
    return pack_arrays(arrays)


def unpack_parts(piece: bytes) -> Iterator[tuple[Region, Pixels]]:
    arrays = unpack_arrays(piece)
    for corner in sorted(key for key in arrays if not key.startswith("valid")):
        values, (top, left) = arrays[corner].transpose(1, 2, 0), map(int, corner.split(","))
        region = slice(top, top + values.shape[0]), slice(left, left + values.shape[1])
        yield region, Pixels(values, arrays.get(f"valid {corner}"))
