"""Fusing clips. The one that gives the colour sets the times, and all frames share a survey."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from fusion.engine import Engine, joined
from fusion.errors import InputError
from fusion.preparation import prepare_scene
from fusion.ranges import nominal_range
from fusion.scene import Calibration, Scene
from fusion.scoring import Scores, mean_score, score_frames
from fusion.sources import ArraySource, Image, Source
from fusion.survey import Survey
from fusion.tiles import whole
from pipelines.config.sources import SourceOptions
from pipelines.errors import blaming
from pipelines.formats.clip_encoding import GROUP_FRAMES, decode_group, encode_group, join_groups
from pipelines.formats.clips import Clip
from pipelines.formats.picture import RGB, Band, choose_bands, lacking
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

_SPAN_PIXELS = 8 * 2048**2
_BYTE = np.dtype(np.uint8)

Moment = tuple[int | None, int]
"""The time stamps of a frame of the other clip, if one is near enough, and of the leading one."""


class Clips(OpenScene):
    """A scene's two clips, matched by time."""

    def __init__(
        self, files: Sequence[File], files_per_role: Sequence[int], options: SourceOptions
    ) -> None:
        super().__init__(files, files_per_role, options)
        if options.task.sharpens or options.task.is_stack or len(files) != 2:
            raise InputError(f"{options.task.name} takes no clips, or not {len(files)} of them")
        self.other, self.leading = map(Clip, files)

    @staticmethod
    def shares(count: int) -> Sequence[float]:
        return [(n + 0.5) / count for n in range(count)]

    @staticmethod
    def first_picture(file: File) -> Source:
        [frame] = Clip(file).frames([0])
        return ArraySource(frame)

    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering:
        return ClipRendering(self, request, survey)

    @cached_property
    def moments(self) -> list[Moment]:
        times, others = (
            np.array(clip.stamps) * float(clip.time_base) for clip in (self.leading, self.other)
        )
        nearest = np.searchsorted((others[:-1] + others[1:]) / 2, times)
        interval = np.median(np.diff(others)) if len(others) > 1 else 1 / self.other.rate
        is_near = np.abs(others[nearest] - times) <= 1.01 * max(interval, 1 / self.leading.rate)
        if not is_near.any():
            raise InputError("the clips have no time in common")
        return [
            (self.other.stamps[index] if near else None, stamp)
            for index, near, stamp in zip(nearest, is_near, self.leading.stamps, strict=True)
        ]

    def scene(self, calibration: Calibration | None = None, share: float | None = None) -> Scene:
        """The frames at a share of the way through the time that the clips have in common."""
        matched = [moment for moment in self.moments if moment[0] is not None]
        position = int((0.5 if share is None else share) * len(matched))
        [(scene, _)] = self.scenes([matched[position]], calibration)
        return scene

    def scenes(
        self, moments: Sequence[Moment], calibration: Calibration | None
    ) -> Iterator[tuple[Scene, bool]]:
        """The scene at each moment, and whether the other clip has a frame in it."""
        others = self.other.frames([other for other, _ in moments if other is not None])
        leading = self.leading.frames([stamp for _, stamp in moments])
        for (stamp, _), picture in zip(moments, leading, strict=True):
            if stamp is None and calibration:
                dtype = calibration.dtypes[0] if calibration.dtypes else _BYTE
                other: Source = ArraySource(np.ma.masked_all(calibration.shapes[0], dtype))
            else:
                other = self._as_asked(next(others), 0)
            task, preparation = self.options.task, self.options.preparation
            sources = [other, self._as_asked(picture, 1)]
            scene = prepare_scene(task, sources, preparation, calibration=calibration)
            yield scene, stamp is not None

    def _as_asked(self, frame: Image, source: int) -> Source:
        """With the bands and the nodata value that the user gave its role."""
        role, frame = self.options.task.roles[source], np.atleast_3d(frame)
        if wanted := tuple(self.options.bands.get(role, ())):
            with blaming(str(self.files[source])):
                frame = frame[..., choose_bands(wanted, RGB if frame.shape[2] == 3 else [Band()])]
        missing = lacking(frame, self.options.nodata.get(role))
        return ArraySource(frame, valid=None if missing is None else ~missing)


class ClipRendering(Rendering):
    def __init__(self, clips: Clips, request: Request, survey: Survey | None) -> None:
        if request.format:
            raise InputError(f"a clip cannot be written as {request.format}: leave out --format")
        self._clips, self._request = clips, request
        if survey is None:
            scene = clips.scene()
            survey = Survey(scene.calibration, request.method.survey(scene))
        self._survey = survey

    @property
    def survey(self) -> Survey:
        return self._survey

    def pieces(self, tile: int | None) -> list[Piece]:
        rows, cols = self._survey.calibration.shapes[1]
        groups = max((8 * tile**2 if tile else _SPAN_PIXELS) // (GROUP_FRAMES * rows * cols), 1)
        moments, length = self._clips.moments, groups * GROUP_FRAMES
        spans = (
            (first, moments[first : first + length]) for first in range(0, len(moments), length)
        )
        return [Piece(f"{length}-{first}", span, len(span) * rows * cols) for first, span in spans]

    def render_piece(self, piece: Piece) -> bytes:
        calibration, arrays = self._survey.calibration, {}
        to_fuse, to_score = (self._clips.scenes(piece.extent, calibration) for _ in range(2))
        totals = np.zeros((2, len(self._request.metrics)))
        for first in range(0, len(piece.extent), GROUP_FRAMES):
            pictures = (self._fuse(scene) for scene, _ in islice(to_fuse, GROUP_FRAMES))
            group = encode_group(pictures, self._clips.leading.rate, self._request.video_qp)
            arrays[f"group {first:09d}"] = np.frombuffer(group, np.uint8)
            if self._request.metrics:  # Decoding again takes less than holding a group's frames.
                totals += score_frames(decode_group(group), to_score, self._request.metrics)
        sums = {
            f"metric {name}": total
            for name, total in zip(self._request.metrics, totals.T, strict=True)
        }
        return pack_arrays(arrays | sums)

    def assemble(self, pieces: Iterable[bytes], folder: Path) -> Rendered:
        clip, metrics, file = self._clips.leading, self._request.metrics, folder / "result.mp4"
        totals: dict[str, list[Image]] = {name: [] for name in metrics}

        def groups() -> Iterator[bytes]:
            for arrays in map(unpack_arrays, pieces):
                for name in metrics:
                    totals[name].append(arrays.get(f"metric {name}", np.full(2, np.nan)))
                yield from (arrays[key].tobytes() for key in sorted(arrays) if "group" in key)

        join_groups(groups(), clip.stamps, clip.time_base, clip.rate, file)
        # Pieces that an earlier run staged may lack a metric, which the next run then adds.
        scores = {
            name: mean_score(np.sum(parts, axis=0))
            for name, parts in totals.items()
            if not np.isnan(parts).any()
        }
        calibration, scale = self._survey.calibration, self._request.method.scale
        warnings = list(calibration.warnings)
        if alone := sum(other is None for other, _ in self._clips.moments):
            warnings.append(f"{alone} frames have no partner in time, and were left as they are")
        rows, cols = calibration.shapes[1]
        return Rendered(file, (rows * scale, cols * scale), scores, tuple(warnings))

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        stored = Clip(result)
        scenes = self._clips.scenes(self._clips.moments, self._survey.calibration)
        totals = score_frames(stored.frames(stored.stamps), scenes, metrics)
        return {name: mean_score(total) for name, total in zip(metrics, totals.T, strict=True)}

    def _fuse(self, scene: Scene) -> Image:
        engine = Engine.sharing(scene, self._request.method, self._survey.context)
        fused = np.asarray(joined(engine, engine.fuse(whole(scene.shape))))
        if fused.dtype == _BYTE:
            return fused
        return nominal_range(_BYTE).from_unit(scene.value_range.to_unit(fused), _BYTE)
