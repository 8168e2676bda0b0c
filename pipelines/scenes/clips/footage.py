"""A scene's clips, opened: the leading one, and the other sensor's segments that may cover it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fusion.engine.video.gain import calmest, summary_of
from fusion.engine.video.planes import plane_of
from fusion.errors import InputError
from fusion.quality.health import Doubt
from fusion.quality.health.cures import Cure
from fusion.scene.preparation import prepare_scene
from fusion.scene.registration.clues import NO_CLUES, Clues, Optics
from fusion.scene.scene import Calibration, Scene
from fusion.sources.source import ArraySource, Source
from pipelines.errors import DamagedFileError, UnfinishedError
from pipelines.formats.clips import Clip
from pipelines.formats.clips.index import Excerpt
from pipelines.formats.clips.pictures import grey_of, is_colour, rgb_of, upright_aspect
from pipelines.scenes.clips.films import busiest_films
from pipelines.scenes.clips.rates import mend_rates
from pipelines.scenes.clips.reading import FrameReader
from pipelines.scenes.clips.segment_track import NO_FRAME, Placed, SegmentTrack
from pipelines.scenes.interface import OpenScene
from pipelines.spec import SceneSpec
from pipelines.storage import File
from pipelines.times import as_seconds

_ABANDONED_SECONDS = 3600
_SHARES_TRIED = 0.1, 0.5, 0.9
_SHARES_ALIGNED = 0.25, 0.75


class Reference(NamedTuple):
    """The moment that a clip is surveyed at: a frame of each sensor, and how to read them."""

    frames: tuple[Any, ...]
    readers: tuple[FrameReader, ...]


class _Timed(NamedTuple):
    leading: Clip
    track: SegmentTrack
    is_retimed: bool


class Footage(OpenScene):
    """The last file leads. Where a scene has only one sensor, that is the one."""

    def __init__(self, spec: SceneSpec, files: Mapping[str, File]) -> None:
        super().__init__(spec, files)
        counts, task = [len(source.parts) for source in spec.sources], spec.options.task
        if task.sharpens or task.is_stack or len(counts) != 2 or counts[1] > 1:
            raise InputError(f"{task.name} takes no clips, or not {len(self.files)} of them")
        self.leading_role = task.roles[counts[1]]
        self.clip = cache(lambda number: Clip(files[spec.keys[number]]))
        self.unread: list[InputError | UnfinishedError] = []
        """Why some of the segments are not in the `track`."""
        self.mended_in_frames: set[Cure] = set()
        """In those that were read so far."""

    @staticmethod
    def shares(count: int) -> Sequence[float]:
        return [(n + 0.5) / count for n in range(count)]

    @staticmethod
    def first_picture(file: File, seconds: float = 0) -> Source:
        clip = Clip(file)
        times = clip.index.times
        [frame] = clip.frames_at([int(np.abs(times - times[0] - seconds).argmin())])
        return ArraySource(rgb_of(frame) if is_colour(frame) else grey_of(frame))

    @property
    def doubts(self) -> frozenset[Doubt]:
        return frozenset(() if self.has_every_source else [Doubt.INCOMPLETE])

    @property
    def mended(self) -> tuple[Cure, ...]:  # type: ignore[override]
        read = (cure for reader in self.reference.readers for cure in reader.mended)
        return *read, *[Cure.FRAME_RATE] * self._timed.is_retimed, *self.mended_in_frames

    @cached_property
    def has_every_source(self) -> bool:  # type: ignore[override]
        return bool(len(self._moments))

    @cached_property
    def taken_at(self) -> datetime | None:  # type: ignore[override]
        """A timeline's own time comes with its scene."""
        return None if self.spec.is_timeline else self.leading.created

    @property
    def leading(self) -> Clip:
        return self._timed.leading

    @property
    def track(self) -> SegmentTrack:
        return self._timed.track

    @cached_property
    def _timed(self) -> _Timed:
        """Placed by the clocks. One bad segment of a timeline is only a gap in it."""
        clocks, is_timeline, segments = self.options.clocks, self.spec.is_timeline, {}
        leading, named = self._finished(len(self.files) - 1), [p.seconds for p in self.spec.parts]
        seconds = max(leading.index.seconds, named[-1] or 0)
        for number, start in enumerate(self._starts()):
            if is_timeline and start - clocks.ahead > seconds + clocks.reach:
                break
            try:
                segments[number] = Placed(self._finished(number), start - clocks.ahead)
            except (DamagedFileError, UnfinishedError) as error:
                if not is_timeline:
                    raise
                self.unread.append(error)
        lengths = [named[number] for number in (*segments, -1)]
        is_retimed = clocks.is_auto and mend_rates(
            leading, [*segments.values()], lengths, clocks.reach
        )
        return _Timed(leading, SegmentTrack.joining(segments), is_retimed)

    @property
    def tolerance(self) -> float:
        """How far in time a frame's partner may be."""
        return 1.01 * max(self.track.interval, self.leading.index.interval)

    @cached_property
    def reference(self) -> Reference:
        """In the middle, unless something large and hot is in the picture there."""
        if not self.has_every_source:
            [frame] = self.leading.frames_at([len(self.leading.index.stamps) // 2])
            return Reference((frame,), (self._reader(frame, -1),))
        moments = [self._moment_at(share) for share in _SHARES_TRIED]
        others = [self._other_frame(place) for _, place in moments]
        reader = self._reader(others[1], 0)
        chosen = calmest([summary_of(plane_of(reader(frame))) for frame in others])
        [frame] = self.leading.frames_at([moments[chosen][0]])
        return Reference((others[chosen], frame), (reader, self._reader(frame, -1)))

    def scene(self, calibration: Calibration | None = None, share: float | None = None) -> Scene:
        """The frames at a share of the way through the time that the sensors have in common."""
        if not self.has_every_source:
            raise InputError(f"only its {self.leading_role} was recorded")
        task, preparation = self.options.task, self.options.preparation
        clues = NO_CLUES if calibration else self.clues
        return prepare_scene(
            task, self._sources_at(share), preparation, calibration=calibration, clues=clues
        )

    @property
    def clues(self) -> Clues:
        (frames, readers), reach = self.reference, self.options.clocks.reach
        other = next(iter(self.track.segments.values())).clip
        widening = self.pixel_aspect / upright_aspect(frames[0], other.pixel_aspect)
        return Clues(
            Optics(float(widening)),
            moments=partial(map, self._sources_at, _SHARES_ALIGNED),
            films=partial(busiest_films, self.leading, self.track, readers[0], reach),
            reach=reach,
        )

    def seconds_at(self, share: float) -> float:
        times = self.leading.index.times
        return float(times[self._moment_at(share)[0]] - times[0])

    @property
    def pixel_aspect(self) -> Fraction:
        return upright_aspect(self.reference.frames[-1], self.leading.pixel_aspect)

    def frames(self, excerpts: Iterable[tuple[int, Excerpt]]) -> Iterator[Any]:
        for number, excerpt in excerpts:
            yield from self.clip(number).frames([excerpt])

    @cached_property
    def _moments(self) -> np.ndarray:
        """Positions of the leading clip, each with a place. A wrong clock may leave them apart."""
        times = self.leading.index.times
        for within in (self.tolerance, self.options.clocks.reach):
            places = self.track.nearest(times, within)
            if (positions := np.flatnonzero(places != NO_FRAME)).size:
                break
        return np.c_[positions, places[positions]]

    def _sources_at(self, share: float | None) -> list[Source]:
        frames, readers = self.reference
        if share is not None:
            position, place = self._moment_at(share)
            frames = self._other_frame(place), *self.leading.frames_at([position])
        return [read(frame) for read, frame in zip(readers, frames, strict=True)]

    def _moment_at(self, share: float) -> tuple[int, int]:
        position, place = self._moments[int(share * len(self._moments))]
        return position, place

    def _other_frame(self, place: int) -> Any:
        [frame] = self.frames(self.track.excerpts(np.array([place])))
        return frame

    def _reader(self, frame: Any, source: int) -> FrameReader:
        role = self.leading_role if source else self.options.task.roles[0]
        file = self.files[source or next(iter(self.track.segments))]
        return FrameReader.of(frame, str(file), role, self.options, keeps_colour=bool(source))

    def _finished(self, number: int) -> Clip:
        """A sensor's latest segment, if it is not whole, is still being written."""
        file, is_latest = self.files[number], self.spec.parts[number].is_latest
        may_grow = is_latest and file.store.idle_seconds(file.key) < _ABANDONED_SECONDS
        try:
            clip = self.clip(number)
            if clip.index.seconds and not (may_grow and clip.is_open_ended):
                return clip
        except DamagedFileError:
            if not may_grow:
                raise
        raise UnfinishedError(f"{file} is still being written")

    def _starts(self) -> Sequence[float]:
        """By their timeline; or else by their paths, by their containers, or one after another."""
        count, named = (
            len(self.files) - 1,
            [p.start for p in self.spec.parts if p.start is not None],
        )
        if self.spec.is_timeline:
            return named[:-1]
        if self.options.clocks.are_read:
            created = (self.clip(number).created for number in range(count + 1))
            for times in (named, [as_seconds(moment) for moment in created if moment]):
                if len(times) > count and self._meet(starts := np.array(times[:-1]) - times[-1]):
                    return starts.tolist()
        lengths = (self.clip(number).index.seconds for number in range(count))
        return np.cumsum([0, *lengths])[:count].tolist()

    def _meet(self, starts: Iterable[float]) -> bool:
        """Times by which clips have nothing in common are an editor's, and no recorder's."""
        ahead, seconds = self.options.clocks.ahead, self.clip(len(self.files) - 1).index.seconds
        return any(
            -self.clip(number).index.seconds < start - ahead < seconds
            for number, start in enumerate(starts)
        )
