"""Visual information fidelity for fusion (Han, Cai, Cao and Xu, 2013)."""

import math
from collections.abc import Sequence

import numpy as np

from fusion.compiled import kernel
from fusion.metrics.scene import Scene
from fusion.metrics.tiles import Floats, Grey, Mask, read, tiles
from fusion.metrics.windows import gaussian, halve, local_mean

_NOISE_VARIANCE = 0.005 * 255**2
_FLAT_VARIANCE = 1e-10
_INFORMATION_FLOOR = 1e-7
_COARSEST_SPAN = 41
_STRIP_ROWS = 1024  # The reduced planes are made a strip at a time. A multiple of 8.

# No 8-bit variance exceeds 127.5^2, so a factor is at most 51 and this many cannot overflow.
_FACTORS_PER_LOGARITHM = 128


def visual_fidelity(scene: Scene) -> float | None:
    """``(R1 + 0.15 R3 + R4) / 2.15``, where Rk is the share of information kept at scale k.

    Under a Gaussian window, the fused image is modelled as a source of variance v, times a gain,
    plus a residual of variance e. With the source of the smaller gain at each position::

        R = sum (log10(1 + gain^2 v / (e + noise)) + 1e-7) / sum (log10(1 + v / noise) + 1e-7)

    Added contrast can take it above 1. Windows that touch an invalid pixel are left out.
    The coarsest spans 41 pixels: None if no such window is left.
    """
    planes = (*scene.sources, scene.fused)
    first, second, third, fourth = (gaussian(size, size / 5) for size in (17, 9, 5, 3))
    totals = np.zeros((3, 2))
    totals[0] = _information(planes, scene.valid, first)
    for top in range(0, len(scene.fused), _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS + _COARSEST_SPAN - 1)
        valid = None if scene.valid is None else scene.valid[rows]
        # The second scale has no weight, so it is only a step on the way to the third.
        quarters = [halve(halve(plane[rows], valid, second), None, third) for plane in planes]
        eighths = [halve(plane, None, fourth) for plane in quarters]
        totals[1] += _information(quarters, None, third, most_rows=_STRIP_ROWS // 4)
        totals[2] += _information(eighths, None, fourth, most_rows=_STRIP_ROWS // 8)
    if not totals[:, 1].all():
        return None
    fine, medium, coarse = totals[:, 0] / totals[:, 1]
    return (fine + 0.15 * medium + coarse) / 2.15


def _information(
    planes: Sequence[Grey | Floats], valid: Mask | None, taps: Floats, most_rows: int | None = None
) -> Floats:
    """The information kept and present, in the windows that start in the first `most_rows`."""
    if most_rows:
        planes = [plane[: most_rows + len(taps) - 1] for plane in planes]
    totals = np.zeros(2)
    for region in tiles(planes[0].shape, overlap=len(taps) - 1):
        a, b, f = (read(plane, valid, region) for plane in planes)
        means = [local_mean(plane, taps).ravel() for plane in (a, b, f)]
        pairs = (a, a), (b, b), (f, f), (a, f), (b, f)
        products = [local_mean(x * y, taps).ravel() for x, y in pairs]
        totals += _sum_information(tuple(means), tuple(products))
    return totals


@kernel(reorder_sums=True)
def _sum_information(
    means: tuple[Floats, ...], products: tuple[Floats, ...]
) -> tuple[float, float]:
    """Sum the information kept and present, from local means of a, b, f and aa, bb, ff, af, bf."""
    a, b, f = means
    aa, bb, ff, af, bf = products
    kept = present = 0.0
    for start in range(0, len(f), _FACTORS_PER_LOGARITHM):
        kept_product = present_product = 1.0
        windows = 0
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
            signal_to_noise = gain * gain * variance / (residual + _NOISE_VARIANCE)
            known = not math.isnan(variance_f)
            kept_product *= 1 + signal_to_noise if known else 1.0
            present_product *= 1 + variance / _NOISE_VARIANCE if known else 1.0
            windows += known
        kept += math.log10(kept_product) + windows * _INFORMATION_FLOOR
        present += math.log10(present_product) + windows * _INFORMATION_FLOOR
    return kept, present


@kernel()
def _gain(source_variance: float, fused_variance: float, covariance: float) -> float:
    unrelated = (min(source_variance, fused_variance) < _FLAT_VARIANCE) | (covariance < 0)
    return 0.0 if unrelated else covariance / (source_variance + _FLAT_VARIANCE)
