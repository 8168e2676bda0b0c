"""Checking a clip by a sample of its frames.

Each span of 16 frames leaves one note, which is a row of numbers, so the notes of pieces that were
fused apart can be stored and joined. Pieces that start at whole spans give the same notes.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.quality.health import levels
from fusion.quality.health.checks import check_scene
from fusion.quality.health.findings import Doubt, Health
from fusion.quality.health.glimpses import Glimpse, View, reduction_for
from fusion.quality.health.levels import GREY_LEVEL
from fusion.quality.health.repeats import between_captions
from fusion.scene.scene import Scene
from fusion.sources.source import Image

SPAN_FRAMES = 16

Notes = NDArray[np.float64]

_CODING_PEAK = 8 * GREY_LEVEL  # By so much, a key frame may move a pixel of an overview.
_LEAST_NOISE = 0.15 * GREY_LEVEL  # What a sensor's noise of one level moves it by, on average.
_PLAIN_CHANGE, _LEAST_MOVING = 12 * GREY_LEVEL, 0.001
# A thermal camera holds its picture for up to a second while its shutter is closed.
_SHUTTER_SECONDS, _LONG_SECONDS = 1.0, 3.0
_OF_ONE_SOURCE = {Doubt.BLANK_SOURCE, Doubt.CLIPPED, Doubt.INCOMPLETE}
_OFTEN = 1 / 3


class _Note(NamedTuple):
    seconds: float
    """How long the span lasts."""
    doubts: float
    """One bit for each, in the order of `Doubt`."""
    offset_px: float
    valid_fraction: float
    still: float
    """One bit for each source that shows a scene, and in which nothing has moved over the span."""
    noiseless: float
    """One bit for each source in which not even noise has."""
    has_motion: float

    def has(self, doubt: Doubt) -> bool:
        return bool(int(self.doubts) >> list(Doubt).index(doubt) & 1)


class _Frame(NamedTuple):
    number: int
    time: float
    scene: Scene


class ClipWatch:
    """Is shown, in order, the frames in which every source has a picture."""

    def __init__(self) -> None:
        self._notes: list[_Note] = []
        self._span: tuple[_Frame, _Frame, Health] | None = None

    def see(self, number: int, time: float, scene: Scene, fused: Image) -> None:
        """`number` counts frames from the start of the piece, and `time` is in seconds."""
        frame = _Frame(number, time, scene)
        if self._span and self._span[0].number // SPAN_FRAMES == number // SPAN_FRAMES:
            self._span = self._span[0], frame, self._span[2]
        else:
            self._close_span()
            self._span = frame, frame, check_scene(scene, fused)

    def notes(self) -> Notes:
        self._close_span()
        return np.reshape(np.array(self._notes, float), (-1, len(_Note._fields)))

    def _close_span(self) -> None:
        if self._span:
            self._notes.append(_note_of(*self._span))
        self._span = None


def check_clip(notes: Notes) -> Health:
    """From the notes of all of a clip's pieces, joined in their order."""
    spans = [_Note(*note) for note in notes.tolist()]
    if not spans:
        return Health()
    doubts = {doubt for doubt in Doubt if _holds(doubt, spans)}
    if _is_frozen(spans):
        doubts.add(Doubt.FROZEN)
    offsets = [span.offset_px for span in spans if not np.isnan(span.offset_px)]
    return Health(
        frozenset(doubts),
        round(float(np.median(offsets)), 2) if offsets else None,
        float(np.mean([span.valid_fraction for span in spans])),
    )


def _note_of(first: _Frame, last: _Frame, health: Health) -> _Note:
    still, noiseless, has_motion, steps = 0, 0, False, last.number - first.number
    views = zip(_overviews(first.scene), _overviews(last.scene), strict=True) if steps else ()
    for position, (before, after) in enumerate(views):
        change = np.abs(after.plane - before.plane)[between_captions(len(before.plane))]
        still |= bool(change.max() < _CODING_PEAK and levels.shows_a_scene(before)) << position
        noiseless |= bool(change.mean() < _LEAST_NOISE) << position
        has_motion |= bool(np.mean(change > _PLAIN_CHANGE + change.mean()) > _LEAST_MOVING)
    return _Note(
        (last.time - first.time) * (steps + 1) / max(steps, 1),
        sum(1 << bit for bit, doubt in enumerate(Doubt) if doubt in health.doubts),
        np.nan if health.offset_px is None else health.offset_px,
        health.valid_fraction,
        still,
        noiseless,
        has_motion,
    )


def _overviews(scene: Scene) -> Iterator[View]:
    return (glimpse.overview for glimpse in Glimpse.of_sources(scene, reduction_for(scene)))


def _holds(doubt: Doubt, spans: list[_Note]) -> bool:
    """Whoever passes close by stands apart in the two views, so a mismatch must be frequent."""
    doubted = [span.has(doubt) for span in spans]
    if sum(doubted) > _OFTEN * len(spans):
        return True
    return doubt in _OF_ONE_SOURCE and any(
        len(run) > 1 and sum(span.seconds for span in run) > _SHUTTER_SECONDS
        for run in _runs(spans, doubted)
    )


def _is_frozen(spans: list[_Note]) -> bool:
    """Compression makes a quiet scene stand still too, so the other source must see motion."""
    duration = sum(span.seconds for span in spans)
    longest = min(float(np.clip(duration / 5, _SHUTTER_SECONDS, _LONG_SECONDS)), duration / 3)
    return any(
        any(int(span.noiseless) & source for span in run)
        and sum(span.seconds for span in run if span.has_motion) > longest
        for source in (0b01, 0b10)
        for run in _runs(spans, [bool(int(span.still) & source) for span in spans])
    )


def _runs(spans: list[_Note], chosen: list[bool]) -> Iterator[list[_Note]]:
    """The unbroken stretches of chosen spans."""
    for is_chosen, run in groupby(zip(chosen, spans, strict=True), itemgetter(0)):
        if is_chosen:
            yield [span for _, span in run]
