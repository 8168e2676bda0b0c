"""Finding by how much one sensor's clock is ahead, from the motion that both sensors see.

What moves changes the same places at the same moments in both, whatever it looks like in each. So
maps of change are correlated over time, at every offset within reach.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats, Floats
from fusion.engine.tiles import whole
from fusion.engine.video.planes import thumbnail, thumbnail_shape
from fusion.scene.scene import Scene
from fusion.sources.ranges import nominal_range
from fusion.sources.resampling import Affine
from fusion.sources.source import Image

STEP = 0.04
"""Both sensors are brought to frames this many seconds apart."""

_PIXELS = 64 * 36
_STEPS_PER_CHANGE = 5
_FAINTEST_CHANGE = 2.5 / 255
_NOISE_MEDIANS = 3
_CAPTION_SHARE = 0.1  # At the top and the bottom, where burned-in clocks tick.
_LEAST_EVIDENCE = 0.2  # Of all the motion, so that a second or two cannot agree by chance.
_LEAST_ENERGY = 0.5
_LEAST_PEAK, _PLAIN_PEAK = 0.2, 0.4
_MOST_RIVAL, _MOST_RIVAL_OF_FAINT = 0.6, 0.35
_WIDEST_PEAK_SECONDS = 4
_LEAST_OVERLAP = 0.4
_SAME_PLACES, _NO_AGREEMENT = 0.35, 0.1


class MotionGrid:
    """Makes thumbnails in [0, 1] that lie on one another, and are 0 where a source is masked."""

    def __init__(self, scene: Scene) -> None:
        other, leading = scene.originals
        self._shape, self._range = thumbnail_shape(scene.shape, _PIXELS), scene.ranges[0]
        to_other = scene.calibration.transforms[0] @ Affine.stretching(self._shape, scene.shape)
        self._other_shape = thumbnail_shape(
            other.shape, round(math.prod(other.shape) / to_other.step**2)
        )
        to_small = Affine.stretching(other.shape, self._other_shape) @ to_other
        places = to_small(*np.indices(self._shape)[::-1] + 0.5)
        self._maps = [(axis - 0.5).astype(np.float32) for axis in places]
        shown = [
            np.ones(source.shape, np.uint8) if valid is None else valid.view(np.uint8)
            for source in (other, leading)
            for _, valid in [source.read(whole(source.shape))]
        ]
        self._is_shown = self._placed(shown[0]) * thumbnail(shown[1], self._shape) > 0.99

    def of_leading(self, plane: Image) -> Floats:
        return nominal_range(plane.dtype).to_unit(thumbnail(plane, self._shape)) * self._is_shown

    def of_other(self, plane: Image) -> Floats:
        return self._range.to_unit(self._placed(plane)).clip(0, 1) * self._is_shown

    def _placed(self, plane: Image) -> Floats:
        small, (x, y) = thumbnail(plane, self._other_shape), self._maps
        return np.asarray(cv2.remap(small, x, y, cv2.INTER_LINEAR))


class Motion(NamedTuple):
    first_step: int
    changes: Floats
    """(steps, pixels): how much each pixel changed around each step."""

    @classmethod
    def of(cls, times: AnyFloats, frames: Floats) -> Self:
        """From thumbnails of (frames, rows, cols) in [0, 1], taken at rising times."""
        margin = round(_CAPTION_SHARE * frames.shape[1])
        pixels = frames[:, margin : frames.shape[1] - margin].reshape(len(frames), -1)
        steps = np.arange(np.ceil(times[0] / STEP), np.floor(times[-1] / STEP) + 1)
        places = np.interp(steps * STEP, times, np.arange(len(times)))
        before = places.astype(int)
        share = (places - before).astype(np.float32)[:, None]
        even = pixels[before] * (1 - share) + pixels[np.minimum(before + 1, len(times) - 1)] * share
        changes = np.abs(even[_STEPS_PER_CHANGE:] - even[:-_STEPS_PER_CHANGE])
        if len(changes):  # Key frames and changes of gain move every pixel a little.
            noise = _NOISE_MEDIANS * np.median(changes[:, ::7], axis=1, keepdims=True)
            changes = np.sqrt(np.maximum(changes - noise - _FAINTEST_CHANGE, 0))
        return cls(round(np.ceil(times[0] / STEP)), changes)

    @property
    def is_still(self) -> bool:
        return float(np.square(self.changes).sum()) < _LEAST_ENERGY


class Agreement:
    """How well the motion agrees at each offset, summed over the stretches that were compared."""

    def __init__(self, reach: float) -> None:
        self._reach = round(reach / STEP)
        self.offsets = STEP * np.arange(-self._reach, self._reach + 1)
        self._sums = np.zeros((3, len(self.offsets)))
        self._places = np.zeros(3)

    @classmethod
    def joined(cls, parts: Sequence["Agreement"]) -> "Agreement":
        whole = cls(parts[0].offsets[-1])
        whole._sums = np.sum([part._sums for part in parts], axis=0)
        whole._places = np.sum([part._places for part in parts], axis=0)
        return whole

    def add(self, leading: Motion, other: Motion) -> None:
        """At an offset, the other's step is that much later than the leading one's."""
        if not (len(leading.changes) and len(other.changes)):
            return
        usual = [motion.changes.mean(axis=0) for motion in (leading, other)]
        # Without its mean, a tree that always sways agrees no better at one offset than at another.
        ours, theirs = leading.changes - usual[0], other.changes - usual[1]
        moved = usual[0] > 0
        lags = other.first_step - leading.first_step + np.arange(len(theirs)) + self._reach
        lags = lags - np.arange(len(ours))[:, None]
        within = (lags >= 0) & (lags < len(self.offsets))
        energies = np.square(ours).sum(axis=1)[:, None], np.square(theirs).sum(axis=1)
        terms = np.broadcast_arrays(ours[:, moved] @ theirs[:, moved].T, *energies)
        for total, term in zip(self._sums, terms, strict=True):
            total += np.bincount(lags[within], term[within], len(self.offsets))
        self._places += usual[0] @ usual[1], usual[0] @ usual[0], usual[1] @ usual[1]

    def offset(self, near: float = 0, within: float = np.inf) -> float | None:
        """None unless one offset stands out. Of motion that repeats, the nearest to `near` does."""
        scores, distances = self._scores(), np.abs(self.offsets - near)
        is_allowed = distances <= within
        if (best := scores[is_allowed].max()) < _LEAST_PEAK:
            return None
        is_plain = best >= _PLAIN_PEAK or within < np.inf
        lobes = _runs(scores > (_MOST_RIVAL if is_plain else _MOST_RIVAL_OF_FAINT) * best)
        peaks = [int(lobe[scores[lobe].argmax()]) for lobe in lobes]
        peaks = sorted((peak for peak in peaks if is_allowed[peak]), key=distances.__getitem__)
        if not peaks or peaks[0] in (0, len(scores) - 1):
            return None
        peak = peaks[0]
        [lobe] = (lobe for lobe in lobes if peak in lobe)
        is_alone = len(peaks) == 1 or (is_plain and distances[peaks[1]] > distances[peak] + 1)
        if not is_alone or scores[peak] < 0.8 * best or len(lobe) * STEP > _WIDEST_PEAK_SECONDS:
            return None
        before, at, after = scores[peak - 1 : peak + 2]
        between = (after - before) / max(2 * (2 * at - before - after), 1e-9)
        return float(self.offsets[peak] + STEP * between)

    def is_at_odds(self, offset: float) -> bool:
        """Whether things move in the same places in both, but not at the same moments."""
        product, ours, theirs = self._places
        nearest = np.abs(self.offsets - offset).argmin()
        energies = self._sums[1:]  # Clips that barely overlap at this offset cannot disagree.
        enough = np.maximum(10 * _LEAST_ENERGY, _LEAST_OVERLAP * energies.max(axis=1))
        both_move = (energies[:, nearest] > enough).all()
        is_alike = product > _SAME_PLACES * np.sqrt(ours * theirs)
        return bool(both_move and is_alike and self._scores()[nearest] < _NO_AGREEMENT)

    def _scores(self) -> NDArray[np.float64]:
        product, *energies = self._sums
        ours, theirs = (own + _LEAST_EVIDENCE * own.max() + _LEAST_ENERGY for own in energies)
        return np.asarray(product / np.sqrt(ours * theirs))


def _runs(is_in: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    places = np.flatnonzero(is_in)
    return np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
