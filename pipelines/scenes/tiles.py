"""Fusing stills: in one go, or tile by tile."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import fusion
from fusion.engine import Engine
from fusion.health import Health, check_scene, pixel_hashes
from fusion.scene import Scene
from fusion.scoring import Scores, score_scene
from fusion.sources import Pixels, Source
from fusion.survey import Survey
from fusion.tiles import Region, cut_tiles, whole
from pipelines.formats.shelf import is_decoded
from pipelines.formats.writing import write_result
from pipelines.scenes.interface import (
    OpenScene,
    Piece,
    Rendered,
    Rendering,
    Request,
    pack_arrays,
    unpack_arrays,
)
from pipelines.storage import File

_TILE_SIDE = 2048
_HALOS_PER_TILE = 8
_LARGEST_UNCUT_PIXELS = 4096**2


class StillRendering(Rendering):
    def __init__(self, stills: OpenScene, request: Request, survey: Survey | None) -> None:
        self._stills, self._request, self._given = stills, request, survey
        self._scene = stills.scene(survey.calibration if survey else None)

    @property
    def survey(self) -> Survey:
        return Survey(self._scene.calibration, self._engine.context)

    def pieces(self, tile: int | None) -> list[Piece]:
        shape = self._scene.shape
        # Each tile of a photograph would decode all of it again.
        in_memory = all(map(is_decoded, self._scene.originals))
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

    def render(self, folder: Path) -> Rendered:
        return self._finish(self._engine.fuse(whole(self._scene.shape)), folder)

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        return score_scene(self._scored, self._stills.first_picture(result), metrics)

    def check(self, result: File) -> Health:
        return self._health(self._stills.first_picture(result))

    def _health(self, result: Source, valid_fraction: float | None = None) -> Health:
        health = check_scene(self._clear, result, valid_fraction).doubting(self._stills.doubts)
        return replace(health, pixel_hashes=pixel_hashes(self._scene)) if self._given else health

    @cached_property
    def _engine(self) -> Engine:
        if self._given:
            return Engine.sharing(self._scene, self._request.method, self._given.context)
        return replace(Engine.surveying(self._clear, self._request.method), scene=self._scene)

    @cached_property
    def _clear(self) -> Scene:
        return self._stills.clear(self._scene)

    @property
    def _scored(self) -> Scene:
        return self._stills.clear(self._scene, at_any_cost=True)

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
        shape, gaps = self._engine.shape, list[int]()
        parts = _counting_gaps(parts, gaps)
        written = write_result(self._engine, parts, folder, request.format, stills.metadata, tags)
        health = self._health(written.stored, 1 - sum(gaps) / math.prod(shape))
        scores = score_scene(self._scored, written.stored, request.metrics)
        columns, remarks = stills.findings(shape, self._scene)
        warnings = (*stills.warnings, *self._scene.warnings, *written.warnings, *remarks)
        return Rendered(written.file, shape, scores, warnings, health, stills.taken_at, columns)


def _counting_gaps(
    parts: Iterator[tuple[Region, Pixels]], gaps: list[int]
) -> Iterator[tuple[Region, Pixels]]:
    for region, pixels in parts:
        if pixels.valid is not None:
            gaps.append(int((~pixels.valid).sum()))
        yield region, pixels


def _parts_of(piece: bytes) -> Iterator[tuple[Region, Pixels]]:
    arrays = unpack_arrays(piece)
    for corner in sorted(key for key in arrays if not key.startswith("valid")):
        values, (top, left) = arrays[corner].transpose(1, 2, 0), map(int, corner.split(","))
        region = slice(top, top + values.shape[0]), slice(left, left + values.shape[1])
        yield region, Pixels(values, arrays.get(f"valid {corner}"))
