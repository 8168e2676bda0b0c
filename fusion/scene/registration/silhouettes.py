"""Aligning a fixed camera's sensors by what moves through both pictures.

Where the background is bare in one sensor, or repeats as stairs do, a walker's outline is not. The
sensors' clocks may be apart, so the outlines at a few moments are matched at every offset.
"""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from fusion._support.arrays import AnyFloats, Floats
from fusion.scene.registration import search
from fusion.scene.registration.clues import Film
from fusion.scene.registration.edges import Edges, Pair
from fusion.scene.registration.finding import Found, refined
from fusion.scene.registration.geometry import gaps_between
from fusion.scene.registration.model import SPREADS, Model
from fusion.scene.registration.refinement import refine
from fusion.sources.resampling import Affine

_STEP = 0.08  # Seconds between the offsets that are tried.
_MOMENTS_SEARCHED, _MOMENTS_FITTED = 6, 10
_ZOOMS = (1.06 ** np.arange(-5, 19)).tolist()
_BACKGROUND_FRAMES, _OUTLINES_KEPT = 25, 32
_FAINTEST_CHANGE, _NOISE_MEDIANS = 2 / 255, 4
_CAPTION_SHARE = 0.1  # At the top and the bottom, where burned-in clocks tick.
_LEAST_MOTION, _MOST_MOTION = 0.0005, 0.5  # Of a frame. More is the camera's own, or the light's.
_LEAST_SCORE, _MOST_RIVAL = 0.15, 0.8
_OTHER_PLACE = 1 / 40  # Of the width. A steady walker looks the same one step on.


class _Outlines:
    """What differs from a film's background."""

    def __init__(self, film: Film) -> None:
        self.times, self._frames = film.times, film.frames
        self._usual = np.median(film.frames[:: 1 + len(film.times) // _BACKGROUND_FRAMES], axis=0)
        self._everywhere = np.ones(self._usual.shape, bool)
        self.background = Edges(self._usual, self._everywhere)
        margin = max(round(_CAPTION_SHARE * len(self._usual)), 1)
        shares = np.array([self._mask(n)[margin:-margin].mean() for n in range(len(film.times))])
        self._moves = (shares > max(_LEAST_MOTION, shares.max() / 8)) & (shares < _MOST_MOTION)
        self.edges = lru_cache(_OUTLINES_KEPT)(lambda n: Edges(self._mask(n), self._everywhere))
        self._interval = float(np.median(np.diff(film.times)))

    def moments(self, count: int) -> AnyFloats:
        """Spread over the time in which something moves."""
        times = self.times[self._moves]
        places = (np.arange(min(count, len(times))) + 0.5) / min(count, max(len(times), 1))
        return times[(places * len(times)).astype(int)]

    def frame_at(self, time: float) -> int | None:
        """If something moves then."""
        number = int(np.abs(self.times - time).argmin())
        is_seen = self._moves[number] and abs(self.times[number] - time) <= self._interval
        return number if is_seen else None

    def at(self, time: float) -> Edges | None:
        return None if (number := self.frame_at(time)) is None else self.edges(number)

    def _mask(self, number: int) -> Floats:
        change = cv2.GaussianBlur(self._frames[number] - self._usual, (3, 3), 0)
        change = np.abs(change - np.median(change[::4, ::4]))
        noise = _NOISE_MEDIANS * np.median(change[::4, ::4]) + _FAINTEST_CHANGE
        return np.asarray((change / noise - 1).clip(0, 1), np.float32)


def find_by_motion(
    fixed: Film, moving: Film, guesses: Sequence[Affine], reach: float
) -> Found | None:
    """Between the sensors' own pixels, when their clocks are at most `reach` seconds apart."""
    if min(len(fixed.times), len(moving.times)) < _MOMENTS_FITTED:
        return None
    ours, theirs = _Outlines(fixed), _Outlines(moving)
    for guess in guesses:
        start = _rough_match(ours, theirs, moving.shrink @ guess @ fixed.shrink.inverse(), reach)
        if start and (found := _fitted(ours, theirs, *start)):
            return found._replace(
                transform=moving.shrink.inverse() @ found.transform @ fixed.shrink
            )
    return None


def _rough_match(
    ours: _Outlines, theirs: _Outlines, guess: Affine, reach: float
) -> tuple[float, Affine] | None:
    """The offset and the transform, unless quite another pair of them fits nearly as well."""
    moments = ours.moments(_MOMENTS_SEARCHED)
    choices = {}
    for offset in np.arange(-round(reach / _STEP), round(reach / _STEP) + 1) * _STEP:
        frames = enumerate(theirs.frame_at(time + offset) for time in moments)
        choice = {moment: frame for moment, frame in frames if frame is not None}
        if 2 * len(choice) > len(moments):
            choices[offset] = choice
    if not choices:
        return None
    outlines = list(filter(None, map(ours.at, moments)))
    matches = search.best_of_choices(outlines, theirs.edges, [*choices.values()], guess, _ZOOMS)
    (score, best), offset = max(zip(matches, choices, strict=True), key=lambda each: each[0][0])
    shapes = ours.background.shape, theirs.background.shape
    rivals = (other for other_score, other in matches if other_score > _MOST_RIVAL * score)
    far = _OTHER_PLACE * shapes[0][1]
    if score < _LEAST_SCORE or any(gaps_between(best, o, *shapes).mean() > far for o in rivals):
        return None
    return float(offset), best


def _fitted(ours: _Outlines, theirs: _Outlines, offset: float, start: Affine) -> Found | None:
    """A wrong offset would move the transform along the track, so it is settled first."""

    def pairs_at(offset: float) -> list[Pair]:
        seen = ((ours.at(t - offset), theirs.at(t)) for t in theirs.moments(_MOMENTS_FITTED))
        outlines = [Pair(first, second) for first, second in seen if first and second]
        return [Pair(ours.background, theirs.background), *outlines]

    def prominence(pairs: list[Pair]) -> float:
        model = Model.starting(start, theirs.background.shape)
        return refine(pairs, model, SPREADS["auto"], search.POINTS).prominence

    nearby = (pairs_at(offset + _STEP * steps) for steps in (0, -0.5, 0.5, -1, 1))
    return refined(max(nearby, key=prominence), [start], "auto")
