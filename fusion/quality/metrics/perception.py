"""Two models of what the eye notices. Both first stretch each image to the full 0..255.

Their filters are laid out in cycles per image, so scores of different sizes do not compare.
"""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.quality.metrics.histograms import LEVELS
from fusion.quality.metrics.scene import Sample, Scene
from fusion.quality.metrics.windows import local_mean

_CONTRAST_RADIUS = 15
_BLOCK = 16


def contrast_preservation(scene: Scene) -> float | None:
    """Chen and Blum: the mean of ``sum C^2 Q / sum C^2`` over the sources.

    C is a source's masked local contrast, and Q the smaller of C and the fused image's over the
    larger. Where no source has contrast, the score is 1 if the fused image has none, else 0.
    """
    total, pixels = 0.0, 0
    for sample in scene.samples():
        seen = _filter(sample.fused.shape, _difference_of_gaussians)
        contrasts = (_masked_contrast(seen(plane)) for plane in _stretched(scene, sample))
        fused = next(contrasts)
        kept, present = np.zeros((2, *fused.shape))
        for source in contrasts:
            kept += source**2 * _ratio(np.minimum(source, fused), np.maximum(source, fused))
            present += source**2
        scores = np.where(present > 0, _ratio(kept, present), fused == 0)[sample.valid]
        total, pixels = total + scores.sum(), pixels + scores.size
    return total / pixels if pixels else None


def perceived_error(scene: Scene) -> float | None:
    """Chen and Varshney: the mean square of X - F as the eye filters it, in blocks of 16 pixels.

    Each block of each source X weighs as the sum of its Sobel strength to the fifth power.
    """
    totals = []
    for sample in scene.samples():
        seen = _filter(sample.fused.shape, _contrast_sensitivity)
        planes = _stretched(scene, sample)
        fused = next(planes)
        for source in planes:
            weights = _block_sums(_sobel_squared(source) ** 2.5 * sample.valid)
            errors = _block_sums(seen(source - fused) ** 2 * sample.valid) / _BLOCK**2
            totals.append((np.vdot(weights, errors), weights.sum()))
    if not totals:
        return None
    error, weight = np.sum(totals, axis=0)
    return error / weight if weight else 0.0


def _stretched(scene: Scene, sample: Sample) -> Iterator[AnyFloats]:
    """The fused plane and then each source, stretched by its extremes in the whole scene."""
    joints = scene.fused_against_sources
    counts = [joints[0].sum(axis=0), *(joint.sum(axis=1) for joint in joints)]
    for plane, histogram in zip((sample.fused, *sample.sources), counts, strict=True):
        low, high = np.flatnonzero(histogram)[[0, -1]]
        yield np.floor((LEVELS - low) / max(high - low, 1) * 255 + 0.5)[plane]


def _filter(
    shape: tuple[int, ...], response: Callable[[AnyFloats], AnyFloats]
) -> Callable[[AnyFloats], AnyFloats]:
    """A filter without padding, from its response to a frequency in cycles per image."""
    from scipy.fft import irfft2, rfft2

    rows, cols = shape
    gains = response(np.hypot(np.fft.fftfreq(rows, 1 / rows)[:, None], np.arange(cols // 2 + 1)))
    return lambda plane: irfft2(gains * rfft2(plane), shape)


def _difference_of_gaussians(cycles: AnyFloats) -> AnyFloats:
    frequency = cycles / 15
    return np.exp(-((frequency / 15.3870) ** 2)) - 0.7622 * np.exp(-((frequency / 1.3456) ** 2))


def _contrast_sensitivity(cycles: AnyFloats) -> AnyFloats:
    # Mannos and Sakrison have 0.114. Published scores all rest on this misprint of it.
    frequency = 0.144 * cycles / 4
    return 2.6 * (0.0192 + frequency) * np.exp(-(frequency**1.1))


def _masked_contrast(plane: AnyFloats) -> AnyFloats:
    padded = np.pad(plane, _CONTRAST_RADIUS)
    offsets = np.arange(-_CONTRAST_RADIUS, _CONTRAST_RADIUS + 1)
    near, far = (
        local_mean(padded, np.exp(-0.5 * (offsets / sigma) ** 2) / (math.sqrt(math.tau) * sigma))
        for sigma in (2, 4)
    )
    contrast = np.abs(_ratio(near - far, far))
    square = contrast**2
    return contrast * square / (square + 1e-4)


def _ratio(above: AnyFloats, below: AnyFloats) -> AnyFloats:
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def _sobel_squared(plane: AnyFloats) -> AnyFloats:
    dx, dy = (
        cv2.Sobel(plane, cv2.CV_64F, x, 1 - x, borderType=cv2.BORDER_CONSTANT) for x in (1, 0)
    )
    return np.square(dx) + np.square(dy)


def _block_sums(plane: AnyFloats) -> AnyFloats:
    tops, lefts = (np.arange(0, side, _BLOCK) for side in plane.shape)
    return np.add.reduceat(np.add.reduceat(plane, lefts, axis=1), tops, axis=0)
