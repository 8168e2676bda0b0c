"""From a scene's clips to an MP4, in spans of time that workers can share."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusion.arrays import Mask
from fusion.errors import InputError
from fusion.health import ClipWatch, Doubt, Health, check_clip
from fusion.ranges import find_range
from fusion.resampling import Affine
from fusion.scene import Calibration, Scene
from fusion.scoring import Scores, mean_score, score_frames
from fusion.sources import Image
from fusion.survey import Survey
from fusion.tiles import Shape
from fusion.video.fusing import Lighting
from fusion.video.gain import summary_of
from fusion.video.planes import plane_of
from pipelines.config.video import AUTO
from pipelines.formats.clips import Clip
from pipelines.formats.clips.encoding import Coding, decode_group, encode_group
from pipelines.formats.clips.joining import join_groups
from pipelines.formats.clips.pictures import Look, Planes, grey_of
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.frames import Frame, Frames, Setup
from pipelines.scenes.clips.reel import NO_FRAME
from pipelines.scenes.clips.script import Remarks, Script, Take, positions_at
from pipelines.scenes.interface import (
    Piece,
    Rendered,
    Rendering,
    Request,
    pack_arrays,
    unpack_arrays,
)
from pipelines.storage import File

_SPAN_PIXELS = 8 * 2048**2
_PIXELS_SCORED_PER_FRAME = 2**14  # Half that of large ones: one frame in 256 at 1080p.
_FIRST_SCORED = 12  # Its group is decoded up to it, and the key frame would flatter the rest.
_LARGE_FRAME_PIXELS = 10**6
_FRAMES_PER_WATCHED = 4  # Of large ones.


class Span(NamedTuple):
    """All that a worker needs for a piece, so that none scans or surveys a clip again."""

    take: Take
    is_scored: Mask
    coding: Coding
    setup: Setup
    remarks: Remarks


class ClipRendering(Rendering):
    def __init__(self, clips: Footage, request: Request, survey: Survey | None) -> None:
        if request.format:
            raise InputError(f"a clip cannot be written as {request.format}: leave out --format")
        self._clips, self._request, self._given = clips, request, survey

    @cached_property
    def survey(self) -> Survey:
        if self._scene:
            context = (
                self._given.context if self._given else self._request.method.survey(self._scene)
            )
            return Survey(self._scene.calibration, context)
        [frame], [read] = self._clips.reference
        unit = self._clips.options.preparation.ranges.get(read.role) or find_range([read(frame)])
        return Survey(
            Calibration((unit,) * 2, (Affine(),) * 2, (read.shape,) * 2, (None,) * 2), None
        )

    def pieces(self, tile: int | None) -> list[Piece]:
        script, setup, pixels = self._script, self._setup, math.prod(self._setup.grid)
        coding = Coding.of(script.index, script.positions, self._request.video_qp)
        groups = max((8 * tile**2 if tile else _SPAN_PIXELS) // (coding.frames * pixels), 1)
        length, pieces = groups * coding.frames, []
        for first in range(0, len(script.positions), length):
            own = slice(first, first + length)
            span = Span(
                script.take(own), self._is_scored[own], coding.part(own), setup, script.remarks
            )
            pieces.append(Piece(f"{length}-{first}", span, len(span.is_scored) * pixels))
        return pieces

    def render_piece(self, piece: Piece) -> bytes:
        span: Span = piece.extent
        look, metrics, arrays = span.setup.look, self._request.metrics, dict[str, Image]()
        calibration = (self._given or self.survey).calibration
        frames = Frames(self._clips, calibration, span.setup, self._request.method)
        decoded, watch = frames.of(span.take), _Watch(span.setup.grid, span.coding.frames)
        totals, scored = np.zeros((2, len(metrics))), dict[int, Scene]()

        def pictures(first: int) -> Iterator[Planes]:
            group = frames.fused(islice(decoded, span.coding.frames))
            for number, (frame, luma) in enumerate(group, first):
                if luma is None or not frame.scene:
                    yield frame.planes
                    continue
                watch.see(number, frame, luma)
                if metrics and span.is_scored[number]:
                    scored[number - first] = frame.scene
                yield frames.picture(frame, luma)

        for number, settings in enumerate(span.coding.settings):
            first = number * span.coding.frames
            group = encode_group(pictures(first), look, span.coding.rate, settings)
            arrays[f"group {first:09d}"] = np.frombuffer(group, np.uint8)
            stored = map(grey_of, decode_group(group, list(scored)))
            totals += score_frames(stored, ((scene, True) for scene in scored.values()), metrics)
            scored.clear()
        arrays |= {f"metric {name}": total for name, total in zip(metrics, totals.T, strict=True)}
        remarks = span.remarks._replace(warnings=(*span.remarks.warnings, *self._damage(span.take)))
        text = np.frombuffer(json.dumps(remarks).encode(), np.uint8)
        return pack_arrays(arrays | {"notes": watch.notes(), "remarks": text})

    def assemble(self, pieces: Iterable[bytes], folder: Path) -> Rendered:
        clip, metrics, file = self._clips.leading, self._request.metrics, folder / "result.mp4"
        totals: dict[str, list[Image]] = {name: [] for name in metrics}
        notes: list[Image | None] = []
        remarks = [Remarks()]

        def groups() -> Iterator[bytes]:
            for arrays in map(unpack_arrays, pieces):
                notes.append(arrays.get("notes"))
                if "remarks" in arrays:
                    remarks.append(Remarks(*json.loads(arrays["remarks"].tobytes())))
                for name in metrics:
                    totals[name].append(arrays.get(f"metric {name}", np.full(2, np.nan)))
                yield from (arrays[key].tobytes() for key in sorted(arrays) if "group" in key)

        stamps = clip.index.stamps[positions_at(clip.index, self._request.video_fps)]
        shape = join_groups(groups(), stamps.tolist(), clip, file)
        # Pieces that an earlier run staged may lack a metric, which the next run then adds.
        scores = {
            name: mean_score(np.sum(parts, axis=0))
            for name, parts in totals.items()
            if not np.isnan(parts).any()
        }
        warnings = [*(self._given or self.survey).calibration.warnings]
        warnings += chain.from_iterable(own.warnings for own in remarks)
        if self._request.video_qp == AUTO and file.stat().st_size > Coding.most_bytes(
            clip.file.size
        ):
            warnings.append(f"it is over twice the size of {clip.file}, which is very compressed")
        known = [own for own in notes if own is not None]
        health = _health(np.concatenate(known), remarks[-1]) if len(known) == len(notes) else None
        return Rendered(
            file,
            shape,
            scores,
            tuple(dict.fromkeys(warnings)),
            health,
            self._clips.taken_at,
            {"clock_offset": remarks[-1].clock_offset},
        )

    def score(self, result: File, metrics: Sequence[str]) -> Scores:
        totals = np.zeros((2, len(metrics)))
        for _, frame, stored in self._beside(result, np.flatnonzero(self._is_scored)):
            totals += score_frames(iter([stored]), ((s, True) for s in [frame.scene] if s), metrics)
        return {name: mean_score(total) for name, total in zip(metrics, totals.T, strict=True)}

    def check(self, result: File) -> Health:
        coding = Coding.of(self._script.index, self._script.positions, self._request.video_qp)
        watch, numbers = _Watch(self._setup.grid, coding.frames), np.arange(len(self._is_scored))
        for number, frame, stored in self._beside(result, numbers[:: watch.stride]):
            watch.see(number, frame, stored)
        return _health(watch.notes(), self._script.remarks)

    def _beside(self, result: File, numbers: Image) -> Iterator[tuple[int, Frame, Image]]:
        """Those frames of the script that a stored result has, each with its luminance there."""
        stored = Clip(result)
        numbers = numbers[numbers < len(stored.index.stamps)]
        frames = Frames(self._clips, self.survey.calibration, self._setup, self._request.method)
        pictures = map(grey_of, stored.frames_at(numbers))
        return zip(numbers.tolist(), frames.of(self._script.take(numbers)), pictures, strict=True)

    @cached_property
    def _scene(self) -> Scene | None:
        calibration = self._given.calibration if self._given else None
        return self._clips.scene(calibration) if self._clips.has_every_source else None

    @cached_property
    def _script(self) -> Script:
        return Script.of(self._clips, self._scene, self._request.video_fps)

    @cached_property
    def _is_scored(self) -> Mask:
        matched = np.flatnonzero(self._script.places != NO_FRAME)
        pixels = math.prod(self._setup.grid)
        step = 1 << (pixels // _PIXELS_SCORED_PER_FRAME).bit_length() + (
            pixels > _LARGE_FRAME_PIXELS
        )
        chosen = matched[min(step // 2, len(matched) // 2, _FIRST_SCORED) :: step]
        return np.isin(np.arange(len(self._script.places)), chosen)

    @cached_property
    def _setup(self) -> Setup:
        request, scene, (frames, readers) = self._request, self._scene, self._clips.reference
        grid, aspect = _sized(readers[-1].shape, self._clips.pixel_aspect, request)
        look = Look((grid[0] * request.method.scale, grid[1] * request.method.scale), aspect)
        if request.video_qp == AUTO and not readers[-1].changes(frames[-1]):
            look = Look.like(frames[-1], look.shape, aspect)
        if not scene:
            return Setup(readers, grid, look, None, None)
        role, given = readers[0].role, self._clips.options.preparation.ranges
        is_counts = scene.originals[0].dtype != np.uint8
        may_have_gain = role == "infrared" and not (is_counts or role in given)
        heat = (
            summary_of(plane_of(scene.originals[0]))
            if may_have_gain and request.video_steady
            else None
        )
        lighting = Lighting.of(
            request.method, self.survey.context, scene, is_steady=request.video_steady
        )
        return Setup(readers, grid, look, lighting, heat)

    def _damage(self, take: Take) -> Iterator[str]:
        read = [*take.others, *((len(self._clips.files) - 1, own) for own in take.leading)]
        for number, excerpt in read:
            if not (clip := self._clips.clip(number)).damaged.isdisjoint(excerpt.wanted.tolist()):
                yield f"{clip.file}: some frames are damaged, and were patched or repeated"


class _Watch(ClipWatch):
    """Large frames are looked at less often. A group still holds whole spans."""

    def __init__(self, grid: Shape, group_frames: int) -> None:
        super().__init__()
        is_large = math.prod(grid) > _LARGE_FRAME_PIXELS
        self.stride = math.gcd(_FRAMES_PER_WATCHED, group_frames // 16) if is_large else 1

    def see(self, number: int, frame: Any, fused: Image) -> None:  # type: ignore[override]
        if frame.scene and number % self.stride == 0:
            super().see(number // self.stride, frame.time, frame.scene, fused)


def _health(notes: Image, remarks: Remarks) -> Health:
    return check_clip(notes).doubting(map(Doubt, remarks.doubts))


def _sized(shape: Shape, aspect: Fraction, request: Request) -> tuple[Shape, Fraction]:
    """The grid, and the shape of its pixels. Browsers play only sides that are even."""
    rows, cols = shape
    if request.video_size:
        width, height = request.video_size
        if (shrink := min(width / float(cols * aspect), height / rows)) < 1:
            return (
                round(rows * shrink) // 2 * 2 or 2,
                round(cols * aspect * shrink) // 2 * 2 or 2,
            ), Fraction(1)
    if request.video_qp == AUTO:
        return (rows // 2 * 2 or 2, cols // 2 * 2 or 2), aspect
    return shape, aspect
