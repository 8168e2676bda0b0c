"""From a scene's clips to an MP4, in spans of time that workers can share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.tiles import Shape
from fusion.quality.health import Health
from fusion.quality.health.cures import Cure
from fusion.quality.scoring import Scores, mean_score, score_frames
from fusion.scene.scene import Calibration, Scene
from fusion.scene.survey import Survey
from fusion.sources.ranges import find_range
from fusion.sources.resampling import Affine
from fusion.sources.source import Image
from pipelines.cluster import require_wanted
from pipelines.config.lookout import Lookout
from pipelines.config.video import AUTO
from pipelines.formats.clips import Clip
from pipelines.formats.clips.encoding import Coding, decode_group, encode_group
from pipelines.formats.clips.joining import join_groups
from pipelines.formats.clips.pictures import Planes, grey_of
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.frame_plan import FramePlan, FrameRange, Remarks, positions_at
from pipelines.scenes.clips.frames import Frame, Frames
from pipelines.scenes.clips.sampling import Watch, scored_frames
from pipelines.scenes.clips.segment_track import NO_FRAME, SegmentTrack
from pipelines.scenes.clips.setup import Setup
from pipelines.scenes.clips.tally import Tally, health_of, pack_span, watched_in
from pipelines.scenes.clips.watching import Stretch, are_within, excerpts_around, stretches_of
from pipelines.scenes.interface import (
    Piece,
    Rendered,
    Rendering,
    Request,
    Staging,
)
from pipelines.scenes.watched import of_scene
from pipelines.storage import File

_SPAN_PIXELS = 8 * 2048**2


class Span(NamedTuple):
    """All that a worker needs for a piece, so that none scans or surveys a clip again."""

    frame_range: FrameRange
    is_scored: Mask
    coding: Coding
    setup: Setup
    remarks: Remarks
    to_watch: Sequence[Stretch]
    watched: Sequence[dict[str, Any]]
    """Under --only-events that is done beforehand, and the first span carries what was found."""


class ClipRendering(Rendering):
    def __init__(self, clips: Footage, request: Request, survey: Survey | None) -> None:
        self._clips, self._request, self._given = clips, request, survey
        self.is_thread_safe = request.method.is_thread_safe

    @cached_property
    def survey(self) -> Survey:
        if scene := self._scene:
            context = self._given.context if self._given else self._request.method.survey(scene)
            return Survey(scene.calibration, context)
        [frame], [read] = self._clips.reference
        unit = self._clips.options.preparation.ranges.get(read.role) or find_range([read(frame)])
        alone = Calibration((unit,) * 2, (Affine(),) * 2, (read.shape,) * 2, (None,) * 2)
        return Survey(alone, None)

    def pieces(self, tile: int | None) -> list[Piece]:
        plan, setup, pixels = self._plan, self._setup, math.prod(self._setup.grid)
        coding, (to_watch, watched) = self._coding, self._watching
        groups = max((8 * tile**2 if tile else _SPAN_PIXELS) // (coding.frames * pixels), 1)
        length, pieces = groups * coding.frames, []
        for first in range(0, len(plan.positions), length):
            own = slice(first, first + length)
            duty = to_watch[first // length :: math.ceil(len(plan.positions) / length)]
            frames = plan.frame_range(own), self._is_scored[own], coding.part(own)
            needed = setup.for_frames(frames[0].is_matched)
            span = Span(*frames, needed, plan.remarks, duty, [] if first else watched)
            pieces.append(Piece(f"{length}-{first}", span, len(span.is_scored) * pixels))
        return pieces

    def render_piece(self, piece: Piece) -> bytes:
        span: Span = piece.extent
        look, metrics, groups = span.setup.look, self._request.metrics, dict[int, bytes]()
        calibration = (self._given or self.survey).calibration
        frames = Frames(self._clips, calibration, span.setup, self._request.method)
        decoded, watch = frames.of(span.frame_range), Watch(span.setup.grid, span.coding.frames)
        totals, scored = np.zeros((2, len(metrics))), dict[int, Scene]()

        def pictures(first: int) -> Iterator[Planes]:
            group = frames.fused(islice(decoded, span.coding.frames))
            for number, (frame, luma) in enumerate(group, first):
                require_wanted()
                if luma is None or not frame.scene:
                    yield frame.planes
                    continue
                watch.see(number, frame, luma)
                if metrics and span.is_scored[number]:
                    scored[number - first] = frame.scene
                yield frames.picture(frame, luma)

        for number, settings in enumerate(span.coding.settings):
            first = number * span.coding.frames
            groups[first] = encode_group(pictures(first), look, span.coding.rate, settings)
            stored = map(grey_of, decode_group(groups[first], list(scored)))
            totals += score_frames(zip(scored.values(), stored, strict=True), metrics)
            scored.clear()
        remarks = span.remarks._replace(
            warnings=(*span.remarks.warnings, *self._damage(span.frame_range)),
            mended=tuple(self._clips.mended_in_frames),
        )
        read, totalled = span.setup.readers[0], dict(zip(metrics, totals.T, strict=True))
        watched = [own.watch(self._clips, read, calibration, look.shape) for own in span.to_watch]
        return pack_span(groups, totalled, watch.notes(), remarks, [*span.watched, *watched])

    def assemble(self, pieces: Staging, folder: Path) -> Rendered:
        clip, request, file = self._clips.leading, self._request, folder / "result.mp4"
        positions, tally = positions_at(clip.index, request.video_fps), Tally(request.metrics)
        if request.only_events:
            excerpts = self._columns(watched_in(next(iter(pieces))))["excerpts"]
            positions = positions[are_within(clip.index, positions, excerpts)]
        groups = chain.from_iterable(map(tally.groups_of, pieces))
        shape = join_groups(groups, clip.index.stamps[positions].tolist(), clip, file)
        calibration = (self._given or self.survey).calibration
        warnings = (*calibration.warnings, *tally.remarks.warnings)
        if request.video_qp == AUTO and file.stat().st_size > Coding.most_bytes(clip.file.size):
            warnings += (f"it is over twice the size of {clip.file}, which is very compressed",)
        columns = {"clock_offset": tally.remarks.clock_offset, **self._columns(tally.watched)}
        taken_at = self._clips.taken_at
        cures = *self._clips.cures_under(calibration), *map(Cure, tally.remarks.mended)
        mended = tuple(dict.fromkeys(cures))
        return Rendered(
            file, shape, tally.scores, warnings, tally.health, taken_at, columns, mended
        )

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        beside = self._beside(result, np.flatnonzero(self._is_scored))
        pairs = ((frame.scene, stored) for _, frame, stored in beside if frame.scene)
        return dict(zip(metrics, map(mean_score, score_frames(pairs, metrics).T), strict=True))

    def check(self, result: File) -> Health:
        watch = Watch(self._setup.grid, self._coding.frames)
        numbers = np.arange(len(self._is_scored))
        for number, frame, stored in self._beside(result, numbers[:: watch.stride]):
            watch.see(number, frame, stored)
        return health_of(watch.notes(), self._plan.remarks)

    def watch(self, shape: Shape) -> Mapping[str, Any]:
        return self._columns(self._watched(self._whole_plan.track, shape))

    def _watched(self, track: SegmentTrack, shape: Shape, reach: float = 0) -> list[dict[str, Any]]:
        read, calibration = self._clips.reference.readers[0], self.survey.calibration
        stretches = stretches_of(self._clips, track, reach)
        return [own.watch(self._clips, read, calibration, shape) for own in stretches]

    def _columns(self, watched: Sequence[dict[str, Any]]) -> dict[str, Any]:
        if (lookout := self._request.lookout) is None:
            return {}
        if not self._clips.has_every_source:
            lookout = Lookout()  # Its zones and sizes are in the visible's pixels.
        columns = of_scene(watched, lookout)
        excerpts = excerpts_around(columns, lookout) if self._request.only_events else None
        return columns | {"excerpts": excerpts}

    def _beside(self, result: File, numbers: Image) -> Iterator[tuple[int, Frame, Image]]:
        """Those frames of the plan that a stored result has, each with its luminance there."""
        stored = Clip(result)
        numbers = numbers[numbers < len(stored.index.stamps)]
        frames = Frames(self._clips, self.survey.calibration, self._setup, self._request.method)
        pictures = map(grey_of, stored.frames_at(numbers))
        return zip(
            numbers.tolist(), frames.of(self._plan.frame_range(numbers)), pictures, strict=True
        )

    @cached_property
    def _scene(self) -> Scene | None:
        calibration = self._given.calibration if self._given else None
        return self._clips.scene(calibration) if self._clips.has_every_source else None

    @cached_property
    def _whole_plan(self) -> FramePlan:
        """Under --only-events, clocks are compared only where something may have happened."""
        is_quiet = self._request.only_events and not any(
            own["is_near_something"] for own in self._watched_by_clocks
        )
        return FramePlan.of(self._clips, None if is_quiet else self._scene, self._request.video_fps)

    @cached_property
    def _watched_by_clocks(self) -> list[dict[str, Any]]:
        clips = self._clips
        return self._watched(clips.track, self._setup.look.shape, clips.options.clocks.reach)

    @cached_property
    def _watching(self) -> tuple[list[Stretch], list[dict[str, Any]]]:
        """What the spans are to look through, and what must be known before there are any."""
        track, request = self._whole_plan.track, self._request
        if not request.only_events:
            return [] if request.lookout is None else stretches_of(self._clips, track), []
        if np.array_equal(track.times, self._clips.track.times):
            return [], self._watched_by_clocks
        return [], self._watched(track, self._setup.look.shape)

    @cached_property
    def _plan(self) -> FramePlan:
        if not self._request.only_events:
            return self._whole_plan
        plan, excerpts = self._whole_plan, self._columns(self._watching[1])["excerpts"]
        is_kept = are_within(plan.index, plan.positions, excerpts)
        return replace(plan, positions=plan.positions[is_kept], places=plan.places[is_kept])

    @cached_property
    def _coding(self) -> Coding:
        share = len(self._plan.positions) / len(self._whole_plan.positions)
        return Coding.of(self._plan.index, self._plan.positions, self._request.video_qp, share)

    @cached_property
    def _is_scored(self) -> Mask:
        return scored_frames(self._plan.places != NO_FRAME, self._setup.grid)

    @cached_property
    def _setup(self) -> Setup:
        return Setup.of(self._clips, self._request, self._scene, self.survey.context)

    def _damage(self, frame_range: FrameRange) -> Iterator[str]:
        read = [
            *frame_range.others,
            *((len(self._clips.files) - 1, own) for own in frame_range.leading),
        ]
        for number, excerpt in read:
            if not (clip := self._clips.clip(number)).damaged.isdisjoint(excerpt.wanted.tolist()):
                yield f"{clip.file}: some frames are damaged, and were patched or repeated"
