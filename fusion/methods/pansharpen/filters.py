"""Separable linear filters whose weights may change from one output pixel to the next.

A pixel's sum is always taken in the same order, so its bits do not depend on where a window starts.
OpenCV's filters round differently at the end of a row, and its resizing knows no sub-pixel origin.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel

Doubles = NDArray[np.float64]

_TAPS_AT_ONCE = 4


class Taps(NamedTuple):
    """A filter along one axis: ``output[i] = sum_k weights[i, k] * input[sources[i, k]]``."""

    sources: NDArray[np.intp]
    weights: Floats
    input_length: int

    @classmethod
    def starting_at(cls, first: NDArray[np.number], weights: Doubles, length: int) -> "Taps":
        """Taps on consecutive pixels of an input of `length`, whose end pixels repeat outward."""
        count = weights.shape[-1]
        padded = np.zeros((len(first), count + -count % _TAPS_AT_ONCE), np.float32)
        padded[:, :count] = weights
        sources = first.astype(np.intp)[:, None] + np.arange(padded.shape[1])
        return cls(sources.clip(0, length - 1), padded, length)


class Filter(NamedTuple):
    rows: Taps
    cols: Taps

    def __call__(self, image: Floats) -> Floats:
        """Filter the last two axes."""
        expected = self.rows.input_length, self.cols.input_length
        if image.shape[-2:] != expected or not image.size:  # The kernel checks no bounds.
            raise ValueError(f"this filter takes planes of {expected}, not {image.shape}")
        shape = len(self.rows.sources), len(self.cols.sources)
        result = np.empty((*image.shape[:-2], *shape), np.float32)
        for index in np.ndindex(image.shape[:-2]):
            plane = np.ascontiguousarray(image[index], np.float32)
            # Columns are mixed as the rows of a transpose, taken where the image is smallest.
            if shape[0] > len(plane):
                wide = self._along_cols(plane)
                _mix_rows(wide, self.rows.sources, self.rows.weights, result[index])
            else:
                result[index] = self._along_cols(_mixed(plane, self.rows))
        return result

    def with_detail(self, bands: Floats, gains: Floats, sharp: Floats, soft: Floats) -> Floats:
        """``F(bands) + F(gains) * (sharp - F(soft))``, with no whole plane in between.

        F is this filter, an enlargement of four taps. One plane of `sharp` may serve all bands.
        """
        result = np.empty((len(bands), *sharp.shape[1:]), np.float32)
        for band, plane in enumerate(result):
            own = band % len(sharp)
            level, gain, blurred = map(self._along_cols, (bands[band], gains[band], soft[own]))
            _add_detail(level, gain, blurred, sharp[own], *self.rows[:2], plane)
        return result

    def _along_cols(self, plane: Floats) -> Floats:
        return _transposed(_mixed(_transposed(plane), self.cols))


def convolved(weights: Doubles, image: Floats) -> Floats:
    """An odd number of symmetric `weights` around each pixel, along the last two axes."""
    planes = np.ascontiguousarray(image, np.float32).reshape(-1, *image.shape[-2:])
    result, line = np.empty_like(planes), np.empty(image.shape[-1] + len(weights) - 1, np.float32)
    _convolve(planes, weights.astype(np.float32), line, result)
    return result.reshape(image.shape)


def gaussian(sigma: float) -> Doubles:
    """Weights that sum to 1, out to about three deviations."""
    radius = math.floor(3 * sigma + 0.5)
    if radius == 0:
        return np.ones(1)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return weights / weights.sum()


def _transposed(plane: Floats) -> Floats:
    return np.asarray(cv2.transpose(plane), np.float32)


def _mixed(plane: Floats, taps: Taps) -> Floats:
    result = np.empty((len(taps.sources), plane.shape[1]), np.float32)
    _mix_rows(plane, taps.sources, taps.weights, result)
    return result


@kernel(allocates=False)
def _mix_rows(plane: Floats, sources: NDArray[np.intp], weights: Floats, result: Floats) -> None:
    for row in range(len(result)):
        total, taps, shares = result[row], sources[row], weights[row]
        for col in range(len(total)):
            total[col] = 0
        for k in range(0, len(taps), _TAPS_AT_ONCE):
            a, b, c, d = plane[taps[k]], plane[taps[k + 1]], plane[taps[k + 2]], plane[taps[k + 3]]
            wa, wb, wc, wd = shares[k], shares[k + 1], shares[k + 2], shares[k + 3]
            for col in range(len(total)):
                total[col] += (wa * a[col] + wb * b[col]) + (wc * c[col] + wd * d[col])


@kernel(allocates=False)
def _convolve(planes: Floats, weights: Floats, line: Floats, result: Floats) -> None:
    """The pixels at an edge repeat outward."""
    count, rows, cols = planes.shape
    radius = len(weights) // 2
    middle = line[radius : radius + cols]
    for number in range(count):
        plane = planes[number]
        for row in range(rows):
            _scale(plane[row], weights[radius], middle)
            for k in range(1, radius + 1):
                above, below = plane[max(row - k, 0)], plane[min(row + k, rows - 1)]
                _add_pair(above, below, weights[radius + k], middle)
            for k in range(radius):
                line[k], line[radius + cols + k] = middle[0], middle[cols - 1]
            total = result[number, row]
            _scale(middle, weights[radius], total)
            for k in range(1, radius + 1):
                _add_pair(line[radius - k :], line[radius + k :], weights[radius + k], total)


@kernel(inline=True)
def _scale(values: Floats, weight: np.float32, total: Floats) -> None:
    for col in range(len(total)):
        total[col] = weight * values[col]


@kernel(inline=True)
def _add_pair(before: Floats, after: Floats, weight: np.float32, total: Floats) -> None:
    for col in range(len(total)):
        total[col] += weight * (before[col] + after[col])


@kernel(allocates=False)
def _add_detail(
    band: Floats,
    gain: Floats,
    soft: Floats,
    sharp: Floats,
    sources: NDArray[np.intp],
    weights: Floats,
    result: Floats,
) -> None:
    for row in range(len(result)):
        total, fine, taps, shares = result[row], sharp[row], sources[row], weights[row]
        wa, wb, wc, wd = shares[0], shares[1], shares[2], shares[3]
        a, b, c, d = soft[taps[0]], soft[taps[1]], soft[taps[2]], soft[taps[3]]
        for col in range(len(total)):
            total[col] = fine[col] - ((wa * a[col] + wb * b[col]) + (wc * c[col] + wd * d[col]))
        a, b, c, d = gain[taps[0]], gain[taps[1]], gain[taps[2]], gain[taps[3]]
        for col in range(len(total)):
            total[col] *= (wa * a[col] + wb * b[col]) + (wc * c[col] + wd * d[col])
        a, b, c, d = band[taps[0]], band[taps[1]], band[taps[2]], band[taps[3]]
        for col in range(len(total)):
            total[col] += (wa * a[col] + wb * b[col]) + (wc * c[col] + wd * d[col])
