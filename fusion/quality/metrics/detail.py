"""How much fine detail the fused image F holds, whatever its origin. Noise counts as detail.

Each metric is a mean over what is valid, times its definition's factor for an H x W image, so
that holes in the mask do not bias it.
"""

import math

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion._support.compiled import kernel
from fusion.quality.metrics.histograms import level_differences, mean_over
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import read_framed, tiles


def spatial_frequency(scene: Scene) -> float:
    """``sqrt((sum h^2 + sum v^2) / HW)``, for the steps h along rows and v down columns."""
    rows, cols = scene.fused.shape
    squares = level_differences() ** 2
    across, down = (mean_over(pairs, squares) for pairs in scene.fused_against_neighbours)
    return math.sqrt(across * (cols - 1) / cols + down * (rows - 1) / rows)


def saturated_spatial_frequency(scene: Scene) -> float:
    """``sqrt(mean c(h) + mean c(v))`` with ``c(d) = min(max(d, 0)^2, 255)``.

    Spatial frequency turns into this when it is computed in saturating 8-bit arithmetic.
    Its only use is to compare with papers that did so.
    """
    squares = np.minimum(np.maximum(level_differences(), 0) ** 2, 255)
    return math.sqrt(sum(mean_over(pairs, squares) for pairs in scene.fused_against_neighbours))


def mean_gradient(scene: Scene) -> float | None:
    """``sum sqrt((gx^2 + gy^2) / 2) / ((H - 1)(W - 1))``; None for a single row or column.

    Differences are central, or one-sided beside the border or an invalid pixel. The sum has HW
    terms, not (H - 1)(W - 1), but published tables use this divisor.
    """
    rows, cols = scene.fused.shape
    total, pixels = 0.0, 0
    for region in tiles(scene.fused.shape):
        framed = read_framed(scene.fused, scene.valid, region, outside=np.nan)
        tile_total, tile_pixels = _sum_gradients(framed)
        total += tile_total
        pixels += tile_pixels
    if pixels == 0:
        return None
    return total / pixels * rows * cols / ((rows - 1) * (cols - 1))


@kernel(reorder_sums=True)
def _sum_gradients(framed: AnyFloats) -> tuple[float, int]:
    """Sum and count the gradients of the pixels that have a slope in both directions."""
    total, pixels = 0.0, 0
    for row in range(framed.shape[0] - 2):
        above, middle, below = framed[row], framed[row + 1], framed[row + 2]
        for col in range(framed.shape[1] - 2):
            across = _slope(middle[col], middle[col + 1], middle[col + 2])
            down = _slope(above[col + 1], middle[col + 1], below[col + 1])
            gradient = math.sqrt((across * across + down * down) / 2)
            known = not math.isnan(gradient)
            total += gradient if known else 0.0
            pixels += known
    return total, pixels


@kernel()
def _slope(before: float, here: float, after: float) -> float:
    """Average the steps into and out of a pixel, leaving out one that is NaN."""
    step_in, step_out = here - before, after - here
    first = step_out if math.isnan(step_in) else step_in
    second = step_in if math.isnan(step_out) else step_out
    return (first + second) / 2
