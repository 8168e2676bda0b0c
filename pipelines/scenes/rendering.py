"""From a scene's open files to its finished file and scores: in one go, or piece by piece."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

import fusion
from fusion.engine import Engine
from fusion.method import Method
from fusion.scene import Calibration
from fusion.scoring import Scores, score_scene
from fusion.sources import ArraySource, Image, Pixels
from fusion.tiles import Region, Shape, cut_tiles, whole
from pipelines.errors import StorageError
from pipelines.formats.writing import Format, write_result
from pipelines.scenes.stills import File, Stills

_TILE_SIDE = 2048
_HALOS_PER_TILE = 8
_LARGEST_UNCUT_PIXELS = 4096**2


class Survey(NamedTuple):
    """All that is decided for a scene as a whole, or for all the scenes of a camera."""

    calibration: Calibration
    context: Any


class Piece(NamedTuple):
    """A part of the work that needs only the survey: a tile, or a span of time."""

    name: str
    extent: Any
    pixels: int


class Rendered(NamedTuple):
    file: Path
    shape: Shape
    scores: Scores
    warnings: tuple[str, ...]
    taken_at: datetime | None = None


@dataclass(frozen=True)
class Request:
    """What to make of a scene."""

    method_name: str
    method: Method
    format: Format | None
    metrics: Sequence[str]
    video_qp: int = field(default=0, kw_only=True)

    @property
    def settings(self) -> dict[str, Any]:
        return self.method.settings.model_dump(mode="json")


class Rendering(ABC):
    """Without a `survey`, it makes its own when that is first needed."""

    @property
    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def pieces(self, tile: int | None) -> list[Piece]:
        """How to share the work out. With one piece, it is not worth sharing."""

    @abstractmethod
    def render_piece(self, piece: Piece) -> bytes: ...

    @abstractmethod
    def assemble(self, pieces: Iterable[bytes], folder: Path) -> Rendered:
        """Join the rendered pieces, in their order, into a file in `folder`."""

    @abstractmethod
    def render(self, folder: Path, tile: int | None = None) -> Rendered:
        """Do it all here."""

    @abstractmethod
    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        """Score a result that was stored earlier."""


class StillRendering(Rendering):
    def __init__(self, stills: Stills, request: Request, survey: Survey | None = None) -> None:
        self._stills, self._request, self._given = stills, request, survey
        self._scene = stills.scene(survey.calibration if survey else None)

    @property
    def survey(self) -> Survey:
        return Survey(self._scene.calibration, self._engine.context)

    def pieces(self, tile: int | None) -> list[Piece]:
        shape = self._scene.shape
        # Each tile of a photograph would decode all of it again.
        in_memory = all(isinstance(source, ArraySource) for source in self._stills.sources)
        if tile is None and (in_memory or math.prod(shape) <= _LARGEST_UNCUT_PIXELS):
            return [Piece("whole", whole(shape), math.prod(shape))]
        side = tile or max(_TILE_SIDE, _HALOS_PER_TILE * self._engine.halo)
        return [
            Piece(f"{side}-{rows.start}-{cols.start}", (rows, cols), side**2)
            for _, (rows, cols) in cut_tiles(shape, side)
        ]

    def render_piece(self, piece: Piece) -> bytes:
        arrays = {}
        for (rows, cols), (values, valid) in self._engine.fuse(piece.extent):
            corner = f"{rows.start},{cols.start}"
            arrays[corner] = values.transpose(2, 0, 1)  # As files hold them.
            if valid is not None:
                arrays[f"valid {corner}"] = valid
        return pack_arrays(arrays)

    def assemble(self, pieces: Iterable[bytes], folder: Path) -> Rendered:
        return self._finish((part for piece in pieces for part in _parts_of(piece)), folder)

    def render(self, folder: Path, tile: int | None = None) -> Rendered:
        return self._finish(self._engine.fuse(whole(self._scene.shape), tile), folder)

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        return score_scene(self._scene, result.picture().pages[0], metrics)

    @cached_property
    def _engine(self) -> Engine:
        if self._given:
            return Engine.sharing(self._scene, self._request.method, self._given.context)
        return Engine.surveying(self._scene, self._request.method)

    def _finish(self, parts: Iterator[tuple[Region, Pixels]], folder: Path) -> Rendered:
        stills, request = self._stills, self._request
        tags = {
            "NIGHTFUSE_VERSION": fusion.__version__,
            "NIGHTFUSE_SOURCES": json.dumps([str(file) for file in stills.files]),
            "NIGHTFUSE_METHOD": request.method_name,
            "NIGHTFUSE_SETTINGS": json.dumps(request.settings),
            "NIGHTFUSE_TASK": stills.options.task.name,
            "NIGHTFUSE_RANGES": json.dumps(self._scene.ranges),
        }
        written = write_result(self._engine, parts, folder, request.format, stills.heritage, tags)
        scores = score_scene(self._scene, written.stored, request.metrics)
        warnings = (*stills.warnings, *self._scene.warnings, *written.warnings)
        return Rendered(written.file, self._engine.shape, scores, warnings, stills.taken_at)


def pack_arrays(arrays: dict[str, Image]) -> bytes:
    """Staged data comes back from storage that others may write to, so it is never a pickle."""
    return safetensors.numpy.save({key: np.ascontiguousarray(a) for key, a in arrays.items()})


def unpack_arrays(data: bytes) -> dict[str, Image]:
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise StorageError("a staged tile is damaged; the next run makes it again") from error


def _parts_of(piece: bytes) -> Iterator[tuple[Region, Pixels]]:
    arrays = unpack_arrays(piece)
    for corner in sorted(key for key in arrays if not key.startswith("valid")):
        values, (top, left) = arrays[corner].transpose(1, 2, 0), map(int, corner.split(","))
        region = slice(top, top + values.shape[0]), slice(left, left + values.shape[1])
        yield region, Pixels(values, arrays.get(f"valid {corner}"))
