"""Metrics of grey levels alone, all read from joint histograms.

F is the fused image, X any source, and A and B the two sources of a pair.
"""

import math
from statistics import fmean

from fusion.quality.metrics.histograms import Counts, bits, level_differences, mean_over, scatter
from fusion.quality.metrics.scene import Scene


def entropy(scene: Scene) -> float:
    """``-sum p log2 p`` over the 256 levels of F."""
    return bits(scene.fused_against_sources[0].sum(axis=0))


def standard_deviation(scene: Scene) -> float:
    """``sqrt(mean (F - mean F)^2)``."""
    joint = scene.fused_against_sources[0]
    _, fused_scatter, _ = scatter(joint)
    return math.sqrt(fused_scatter) / joint.sum()


def peak_signal_to_noise(scene: Scene) -> float:
    """The mean over X of ``10 log10(255^2 / mean (X - F)^2)``; infinite if F equals a source."""
    return fmean(map(_decibels, _squared_errors(scene)))


def pooled_peak_signal_to_noise(scene: Scene) -> float:
    """As `peak_signal_to_noise`, with the mean over X taken inside the logarithm."""
    return _decibels(fmean(_squared_errors(scene)))


def mutual_information(scene: Scene) -> float:
    """The sum over X of ``I(X) = H(X) + H(F) - H(X, F)``, in bits."""
    return sum(common for common, _ in map(_information, scene.fused_against_sources))


def normalised_mutual_information(scene: Scene) -> float:
    """Hossny: twice the sum over X of ``I(X) / (H(X) + H(F))``, in which 0/0 counts as 0."""
    terms = map(_information, scene.fused_against_sources)
    return 2 * sum(common / separate for common, separate in terms if separate)


def correlations_of_differences(scene: Scene) -> float:
    """``r(F - B, A) + r(F - A, B)``, with Pearson's r (Aslantas and Bendes, 2015).

    The correlation with a constant counts as 0.
    """
    (aa, ff, af), (bb, _, bf) = map(scatter, scene.fused_against_sources)
    _, _, ab = scatter(scene.first_against_second)
    return _correlation(af - ab, ff - 2 * bf + bb, aa) + _correlation(bf - ab, ff - 2 * af + aa, bb)


def _squared_errors(scene: Scene) -> list[float]:
    squares = level_differences() ** 2
    return [mean_over(joint, squares) for joint in scene.fused_against_sources]


def _decibels(squared_error: float) -> float:
    return 10 * math.log10(255**2 / squared_error) if squared_error else math.inf


def _information(joint: Counts) -> tuple[float, float]:
    """The bits that two images have in common, and the sum of their entropies."""
    separate = bits(joint.sum(axis=1)) + bits(joint.sum(axis=0))
    # Rounding can leave independent images a hair below zero.
    return max(separate - bits(joint), 0.0), separate


def _correlation(covariance: int, first_variance: int, second_variance: int) -> float:
    return covariance / math.sqrt(first_variance * second_variance) if covariance else 0.0
