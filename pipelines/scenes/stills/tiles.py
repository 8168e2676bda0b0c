"""Fusing stills: in one go, or tile by tile."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fusion
from fusion.engine.channels import ChannelEngine
from fusion.engine.running import Engine
from fusion.engine.tiles import Region, Shape, cut_tiles, whole
from fusion.methods.pansharpen.indices import Sums
from fusion.quality.health import Health, check_scene, pixel_hashes
from fusion.quality.health.cures import Cure
from fusion.quality.scoring import Scores, score_scene
from fusion.scene.scene import Scene
from fusion.scene.survey import Survey
from fusion.sources.bands import first_bands
from fusion.sources.resampling import Affine
from fusion.sources.source import Pixels, Source
from pipelines.cluster import LocalCluster
from pipelines.formats.frame_cache import is_decoded
from pipelines.formats.writing import Format, Written, usual_format, write_photograph
from pipelines.scenes.interface import (
    Findings,
    OpenScene,
    Piece,
    Rendered,
    Rendering,
    Request,
    Staging,
    pack_parts,
    unpack_parts,
)
from pipelines.scenes.stills.temperatures import temperatures_of
from pipelines.storage import File

if TYPE_CHECKING:
    from pipelines.scenes.stills.geotiffs import GeoTiff

_TILE_SIDE = 2048
_MOST_TILE_BYTES = 64 * 2**20
_HALOS_PER_TILE = 8
_LEAST_MOVE = 1.0  # In pixels. Sharpening moves nearly every band by less.
_LARGEST_UNCUT_PIXELS = 4096**2


class StillRendering(Rendering):
    def __init__(self, stills: OpenScene, request: Request, survey: Survey | None) -> None:
        self._stills, self._request, self._given = stills, request, survey
        self._scene = stills.scene(survey.calibration if survey else None)
        self.is_thread_safe = request.method.is_thread_safe

    @property
    def survey(self) -> Survey:
        return Survey(self._scene.calibration, self._engine.context)

    def pieces(self, tile: int | None) -> list[Piece]:
        shape = self._scene.shape
        # Each tile of a photograph would decode all of it again.
        in_memory = all(map(is_decoded, self._scene.originals))
        if tile is None and (in_memory or math.prod(shape) <= _LARGEST_UNCUT_PIXELS):
            return [Piece("whole", whole(shape), math.prod(shape))]
        return self._tiles(tile)

    def render_piece(self, piece: Piece) -> bytes:
        parts = self._engine.fuse(piece.extent)
        if self._format != "tiff":
            return pack_parts(parts)
        return self._geotiff.encode(piece, parts, self._scored if self._request.metrics else None)

    def assemble(self, pieces: Staging, folder: Path) -> Rendered:
        if self._format != "tiff":
            return self._photograph(chain.from_iterable(map(unpack_parts, pieces)), folder)
        return self._finish(folder, *self._geotiff.join(pieces, self._tags()))

    def render(self, folder: Path) -> Rendered:
        if self._format != "tiff":
            return self._photograph(self._engine.fuse(whole(self._scene.shape)), folder)
        return self.render_pieces(self._tiles(None), folder, LocalCluster())

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        rendering, fused = self._matching(self._stills.first_picture(result))
        return score_scene(rendering._scored, fused, metrics)

    def check(self, result: File) -> Health:
        rendering, fused = self._matching(self._stills.first_picture(result))
        return rendering._health(fused)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._scene.warnings

    def locate(self, result: File) -> Mapping[str, Any]:
        picture = self._stills.first_picture(result)
        columns, _ = self._matching(picture)[0]._findings(picture.shape, picture.bands)
        return {**columns, "taken_at": self._stills.taken_at} if "footprint" in columns else {}

    def _matching(self, picture: Source) -> tuple["StillRendering", Source]:
        """A stored result may hold carried bands too, or only its red, green and blue."""
        stills = self._stills
        if picture.bands == 3 and (in_colour := stills.in_colour()) is not stills:
            return StillRendering(in_colour, self._request, self._given), picture
        return self, first_bands(picture, self._scene.bands) if stills.carried else picture

    def _findings(self, shape: Shape, bands: int | None = None) -> Findings:
        found = self._stills.findings(shape, self._scene, bands)
        if self._request.format in (None, "tiff"):
            return found
        return found._replace(columns={**found.columns, "raster": None})  # The file has no grid.

    def _health(
        self, result: Source, valid_fraction: float | None = None, correction: Affine | None = None
    ) -> Health:
        health = check_scene(self._clear, result, valid_fraction, correction)
        health = health.doubting(self._stills.doubts)
        return replace(health, pixel_hashes=pixel_hashes(self._scene)) if self._given else health

    @cached_property
    def _engine(self) -> Engine:
        has_channels = Cure.CHANNELS in self._stills.mended and self._scene.task.is_stack
        kind = ChannelEngine if has_channels else Engine
        if self._given:
            return kind.sharing(self._scene, self._request.method, self._given.context)
        return replace(kind.surveying(self._clear, self._request.method), scene=self._scene)

    @cached_property
    def _clear(self) -> Scene:
        return self._stills.clear(self._scene)

    @cached_property
    def _scored(self) -> Scene:
        return self._stills.clear(self._scene, at_any_cost=True)

    @property
    def _format(self) -> Format:
        return self._request.format or usual_format(self._engine, self._stills.metadata)

    @property
    def _geotiff(self) -> "GeoTiff":
        from pipelines.scenes.stills.geotiffs import GeoTiff  # GDAL is slow to import.

        return GeoTiff(self._engine, self._stills.result_metadata, self._stills.carried)

    def _tiles(self, side: int | None) -> list[Piece]:
        scene, halos = self._scene, _HALOS_PER_TILE * self._engine.halo
        fitting = math.isqrt(_MOST_TILE_BYTES // (scene.bands * scene.dtype.itemsize))
        side = side or max(min(_TILE_SIDE, fitting), halos)
        if self._format == "tiff":
            side = self._geotiff.fitting_side(side)
        return [
            Piece(f"{side}-{rows.start}-{cols.start}", (rows, cols), side**2)
            for _, (rows, cols) in cut_tiles(scene.shape, side)
        ]

    def _photograph(self, parts: Iterator[tuple[Region, Pixels]], folder: Path) -> Rendered:
        metadata = self._stills.metadata
        return self._finish(
            folder, write_photograph(self._engine, parts, folder, self._format, metadata)
        )

    def _finish(self, folder: Path, written: Written, sums: Sums | None = None) -> Rendered:
        stills, shape = self._stills, self._engine.shape
        scores = score_scene(self._scored, written.stored, self._request.metrics, sums)
        method, context = self._request.method, self._engine.context
        valid_fraction = written.valid_count / math.prod(shape)
        health = self._health(written.stored, valid_fraction, method.correction(context))
        if (moved_px := method.found_offset(context)) is not None:
            health = replace(health, moved_px=round(moved_px, 2))
        mended = stills.cures_under(self._scene.calibration)
        if (moved_px or 0) > _LEAST_MOVE and Cure.ALIGNED not in mended:
            mended += (Cure.ALIGNED,)
        columns, remarks = self._findings(shape)
        warnings = (*stills.warnings, *self._scene.warnings, *written.warnings, *remarks)
        degrees = None
        if thermometer := stills.thermometer:
            degrees = temperatures_of(self._scene, thermometer, shape, stills.metadata, folder)
        return Rendered(
            written.file,
            shape,
            scores,
            warnings,
            health,
            stills.taken_at,
            columns,
            mended,
            temperatures=degrees,
        )

    def _tags(self) -> dict[str, str]:
        return {
            "NIGHTFUSE_VERSION": fusion.__version__,
            "NIGHTFUSE_SOURCES": json.dumps([str(file) for file in self._stills.files]),
            "NIGHTFUSE_METHOD": self._request.method_name,
            "NIGHTFUSE_SETTINGS": json.dumps(self._request.settings),
            "NIGHTFUSE_TASK": self._stills.options.task.name,
            "NIGHTFUSE_RANGES": json.dumps(self._scene.ranges),
        }
