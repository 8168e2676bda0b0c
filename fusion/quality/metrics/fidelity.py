"""Visual information fidelity: how much of what an eye could learn from the sources is left.

Under a Gaussian window at each of four scales, the fused image is modelled as a source of
variance v, times a gain, plus a residual of variance e. Given the variance of the eye's noise::

    kept = log10(1 + gain^2 v / (e + noise))
    present = log10(1 + v / noise)

Added contrast can keep more than was present. Windows that touch an invalid pixel are left out.
The coarsest spans 41 pixels: None if no such window is left.
"""

import math
from collections.abc import Sequence

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion._support.compiled import kernel
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import Grey, read, tiles
from fusion.quality.metrics.windows import Moments, gaussian, halve, local_moments

_WINDOW_SIDES = (17, 9, 5, 3)
_FUSION_NOISE, _PIXEL_NOISE = 0.005 * 255**2, 2.0
_FUSION_SCALE_WEIGHTS = {0: 1.0, 2: 0.15, 3: 1.0}
_FLAT_VARIANCE = 1e-10
_INFORMATION_FLOOR = 1e-7
_COARSEST_SPAN = 41
_STRIP_ROWS = 512  # The reduced planes are made a strip at a time. A multiple of 8.

# No 8-bit variance exceeds 127.5^2, so a factor is at most 8,130 and this many cannot overflow.
_FACTORS_PER_LOGARITHM = 64


def visual_fidelity(scene: Scene) -> float | None:
    """Han, Cai, Cao and Xu: ``(R1 + 0.15 R3 + R4) / 2.15``, for the scales k = 1 to 4.

    ``Rk = sum (kept + 1e-7) / sum (present + 1e-7)``, each of the source with the smaller gain.
    """
    planes, weights = (*scene.sources, scene.fused), _FUSION_SCALE_WEIGHTS
    kept, present, windows = _by_scale(planes, scene.valid, _FUSION_NOISE, list(weights)).T
    if not windows.all():
        return None
    shares = (kept + windows * _INFORMATION_FLOOR) / (present + windows * _INFORMATION_FLOOR)
    return np.average(shares, weights=list(weights.values()))


def pixel_fidelity(scene: Scene) -> float | None:
    """Sheikh and Bovik: the sum over the sources of ``sum kept / sum present``, over all scales."""
    total, scales = 0.0, range(len(_WINDOW_SIDES))
    for source in scene.sources:
        planes = source, scene.fused
        kept, present, windows = _by_scale(planes, scene.valid, _PIXEL_NOISE, scales).T
        if not windows.all():
            return None
        total += kept.sum() / present.sum() if present.any() else 0.0
    return total


def _by_scale(
    planes: Sequence[Grey], valid: Mask | None, noise: float, scales: Sequence[int]
) -> AnyFloats:
    """For each of the `scales`, the information kept and present, and the number of windows."""
    totals = np.zeros((len(_WINDOW_SIDES), 3))
    for top in range(0, len(planes[0]), _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS + _COARSEST_SPAN - 1)
        strips: list[Grey | AnyFloats] = [plane[rows] for plane in planes]
        mask = None if valid is None else valid[rows]
        for scale, side in enumerate(_WINDOW_SIDES):
            taps = gaussian(side, side / 5)
            if scale:
                strips, mask = [halve(strip, mask, taps) for strip in strips], None
            if scale not in scales:
                continue
            height = min(len(strips[0]), _STRIP_ROWS // 2**scale + side - 1)
            for region in tiles((height, strips[0].shape[1]), overlap=side - 1):
                pixels = [read(strip, mask, region) for strip in strips]
                totals[scale] += _sum_information(local_moments(pixels, taps), noise)
    return totals[list(scales)]


@kernel(reorder_sums=True)
def _sum_information(moments: Moments, noise: float) -> tuple[float, float, int]:
    a, b, f, aa, bb, ff, af, bf = moments
    kept = present = 0.0
    windows = 0
    for start in range(0, len(f), _FACTORS_PER_LOGARITHM):
        kept_product = present_product = 1.0
        for offset in range(min(_FACTORS_PER_LOGARITHM, len(f) - start)):
            i = np.uint64(start + offset)  # A signed index might wrap, and would not vectorise.
            variance_a, covariance_a = aa[i] - a[i] * a[i], af[i] - a[i] * f[i]
            variance_b, covariance_b = bb[i] - b[i] * b[i], bf[i] - b[i] * f[i]
            variance_f = ff[i] - f[i] * f[i]
            gain_a = _gain(variance_a, variance_f, covariance_a)
            gain_b = _gain(variance_b, variance_f, covariance_b)
            if gain_a < gain_b:
                gain, variance, covariance = gain_a, variance_a, covariance_a
            else:
                gain, variance, covariance = gain_b, variance_b, covariance_b
            variance = variance if variance >= _FLAT_VARIANCE else 0.0
            residual = max(variance_f - gain * covariance, _FLAT_VARIANCE)
            signal_to_noise = gain * gain * variance / (residual + noise)
            known = not math.isnan(variance_f)
            kept_product *= 1 + signal_to_noise if known else 1.0
            present_product *= 1 + variance / noise if known else 1.0
            windows += known
        kept += math.log10(kept_product)
        present += math.log10(present_product)
    return kept, present, windows


@kernel()
def _gain(source_variance: float, fused_variance: float, covariance: float) -> float:
    unrelated = (min(source_variance, fused_variance) < _FLAT_VARIANCE) | (covariance < 0)
    return 0.0 if unrelated else covariance / (source_variance + _FLAT_VARIANCE)
