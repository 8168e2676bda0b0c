"""Fusing clips. The one that gives the colour sets the times, and all frames share a survey."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, permutations
from pathlib import Path

import numpy as np

from fusion.engine import Engine, joined
from fusion.errors import InputError
from fusion.health import ClipWatch, Doubt, Health, check_clip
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
_MOST_ALONE, _MOST_SECONDS_ALONE = 0.1, 2.0  # Two recorders never start at quite one time.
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

    @property
    def doubts(self) -> frozenset[Doubt]:
        for clip, partner in permutations((self.leading, self.other)):
            alone = 1 - _nearest(clip, partner)[1].mean()
            if alone > _MOST_ALONE or alone * np.ptp(_times(clip)) > _MOST_SECONDS_ALONE:
                return frozenset({Doubt.INCOMPLETE})
        return frozenset()

    @cached_property
    def moments(self) -> list[Moment]:
        nearest, is_near = _nearest(self.leading, self.other)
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
        totals, watch = np.zeros((2, len(self._request.metrics))), ClipWatch()
        fused = self._watched(
            watch, piece.extent, ((scene, self._fuse(scene)) for scene, _ in to_fuse)
        )
        for first in range(0, len(piece.extent), GROUP_FRAMES):
            pictures = islice(fused, GROUP_FRAMES)
            group = encode_group(pictures, self._clips.leading.rate, self._request.video_qp)
            arrays[f"group {first:09d}"] = np.frombuffer(group, np.uint8)
            if self._request.metrics:  # Decoding again takes less than holding a group's frames.
                totals += score_frames(decode_group(group), to_score, self._request.metrics)
        sums = {
            f"metric {name}": total
            for name, total in zip(self._request.metrics, totals.T, strict=True)
        }
        return pack_arrays(arrays | sums | {"notes": watch.notes()})

    def assemble(self, pieces: Iterable[bytes], folder: Path) -> Rendered:
        clip, metrics, file = self._clips.leading, self._request.metrics, folder / "result.mp4"
        totals: dict[str, list[Image]] = {name: [] for name in metrics}
        notes: list[Image | None] = []

        def groups() -> Iterator[bytes]:
            for arrays in map(unpack_arrays, pieces):
                notes.append(arrays.get("notes"))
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
        known = [own for own in notes if own is not None]
        health = self._health(np.concatenate(known)) if len(known) == len(notes) else None
        return Rendered(file, (rows * scale, cols * scale), scores, tuple(warnings), health)

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        stored = Clip(result)
        scenes = self._clips.scenes(self._clips.moments, self._survey.calibration)
        totals = score_frames(stored.frames(stored.stamps), scenes, metrics)
        return {name: mean_score(total) for name, total in zip(metrics, totals.T, strict=True)}

    def check(self, result: File) -> Health:
        stored, moments, watch = Clip(result), self._clips.moments, ClipWatch()
        scenes = (scene for scene, _ in self._clips.scenes(moments, self._survey.calibration))
        frames = zip(scenes, stored.frames(stored.stamps), strict=False)
        deque(self._watched(watch, moments, frames), maxlen=0)
        return self._health(watch.notes())

    def _watched(
        self, watch: ClipWatch, moments: Sequence[Moment], frames: Iterable[tuple[Scene, Image]]
    ) -> Iterator[Image]:
        """The fused pictures, each after the watch has seen it."""
        time_base = float(self._clips.leading.time_base)
        for number, ((other, stamp), (scene, picture)) in enumerate(
            zip(moments, frames, strict=False)
        ):
            if other is not None:
                watch.see(number, stamp * time_base, scene, picture)
            yield picture

    def _health(self, notes: Image) -> Health:
        return check_clip(notes).doubting(self._clips.doubts)

    def _fuse(self, scene: Scene) -> Image:
        engine = Engine.sharing(scene, self._request.method, self._survey.context)
        fused = np.asarray(joined(engine, engine.fuse(whole(scene.shape))))
        if fused.dtype == _BYTE:
            return fused
        return nominal_range(_BYTE).from_unit(scene.value_range.to_unit(fused), _BYTE)


def _nearest(clip: Clip, partner: Clip) -> tuple[Image, Image]:
    """For each of a clip's frames: the partner's nearest, and whether that is near enough."""
    times, others = _times(clip), _times(partner)
    nearest = np.searchsorted((others[:-1] + others[1:]) / 2, times)
    interval = np.median(np.diff(others)) if len(others) > 1 else 1 / partner.rate
    return nearest, np.abs(others[nearest] - times) <= 1.01 * max(interval, 1 / clip.rate)


def _times(clip: Clip) -> Image:
    return np.array(clip.stamps) * float(clip.time_base)
