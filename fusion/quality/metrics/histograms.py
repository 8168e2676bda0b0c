"""Joint histograms of 8-bit planes, and the statistics that follow exactly from them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Mask
from fusion.quality.metrics.tiles import Grey, tiles

Counts = NDArray[np.int64]

LEVELS = np.arange(256, dtype=np.int64)

# OpenCV returns its counts as float32, which is exact only up to 2**24.
_COUNTABLE_SHAPE = (2048, 4096)


def joint_histogram(first: Grey, second: Grey, *masks: Mask | None) -> Counts:
    """Count, at [x, y], the pixels in all masks where `first` is x and `second` is y."""
    counts = np.zeros((256, 256), np.int64)
    for region in tiles(first.shape, size=_COUNTABLE_SHAPE):
        # OpenCV misreads some strides, such as a broadcast column's.
        planes = [np.ascontiguousarray(plane[region]) for plane in (first, second)]
        given = [mask[region] for mask in masks if mask is not None]
        mask = np.logical_and.reduce(given).view(np.uint8) if given else None
        counts += cv2.calcHist(planes, [0, 1], mask, [256, 256], [0, 256, 0, 256]).astype(np.int64)
    return counts


def level_differences() -> Counts:
    """Give y - x for each bin [x, y] of a joint histogram."""
    return LEVELS - LEVELS[:, None]


def mean_over(counts: Counts, values: Counts) -> float:
    """Average each bin's value over the counted pixels; 0 if there are none."""
    return int(np.vdot(counts, values)) / max(int(counts.sum()), 1)


def bits(counts: Counts) -> float:
    """Give the entropy, ``sum p log2(1/p)`` over the bins that are not empty."""
    shares = counts[counts > 0] / counts.sum()
    return float(np.sum(shares * np.log2(1 / shares)))


def scatter(joint: Counts) -> tuple[int, int, int]:
    """Give N^2 times var(x), var(y) and cov(x, y).

    These are whole numbers, so they can be subtracted without rounding, and 0 means constant.
    """
    x_counts, y_counts = joint.sum(axis=1), joint.sum(axis=0)
    pixels, x_sum, y_sum = int(x_counts.sum()), int(x_counts @ LEVELS), int(y_counts @ LEVELS)
    return (
        pixels * int(x_counts @ LEVELS**2) - x_sum**2,
        pixels * int(y_counts @ LEVELS**2) - y_sum**2,
        pixels * int(LEVELS @ joint @ LEVELS) - x_sum * y_sum,
    )
