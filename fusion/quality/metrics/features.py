"""Whether corners and edges stay where they were (Zhao, Laganiere and Liu, 2007)."""

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion.quality.metrics.congruency import EPSILON, congruency_maps
from fusion.quality.metrics.scene import Sample, Scene
from fusion.quality.metrics.tiles import tiles
from fusion.quality.metrics.windows import gaussian, local_mean

_LEAST_CONGRUENCY = 0.1
_SIDE, _SIGMA = 11, 1.5


def phase_congruency(scene: Scene) -> float | None:
    """The product, over the three congruency maps, of the mean local correlation at features.

    A feature is a pixel where a source's congruency is over 0.1. At each, the best of three
    counts: either source's map, or a map of whichever is the more congruent. With no features
    the score is 0.
    """
    totals = [_sum_correlations(sample) for sample in scene.samples()]
    if not totals:
        return None
    *correlations, features = np.sum(totals, axis=0)
    return float(np.prod(np.divide(correlations, features))) if features else 0.0


def _sum_correlations(sample: Sample) -> list[float]:
    """One sum for each kind of map, and then the number of features."""
    a, b, fused = congruency_maps([*sample.sources, sample.fused], sample.valid)
    sources = a, b, np.where(a[0] > b[0], a, b)
    masks = [(maps[0] > _LEAST_CONGRUENCY) & sample.valid for maps in sources]
    sums = [
        _sum_best([maps[kind] for maps in sources], masks, fused[kind] * sample.valid)
        for kind in range(len(fused))
    ]
    return [*sums, float(masks[-1].sum())]


def _sum_best(sources: list[AnyFloats], masks: list[Mask], fused: AnyFloats) -> float:
    taps, total = gaussian(_SIDE, _SIGMA), 0.0
    padded = [np.pad(x * mask, _SIDE // 2) for x, mask in zip(sources, masks, strict=True)]
    fused = np.pad(fused, _SIDE // 2)
    for region in tiles(fused.shape, overlap=_SIDE - 1):
        centres = tuple(slice(span.start, span.stop - _SIDE + 1) for span in region)
        y = fused[region].astype(np.float64)
        my = local_mean(y, taps)
        vy = local_mean(y * y, taps) - my * my
        best = np.full(my.shape, -np.inf)
        for source, mask in zip(padded, masks, strict=True):
            x = source[region].astype(np.float64)
            mx = local_mean(x, taps)
            vx, cxy = local_mean(x * x, taps) - mx * mx, local_mean(x * y, taps) - mx * my
            correlation = (cxy + EPSILON) / (np.sqrt(np.abs(vx * vy)) + EPSILON)
            np.maximum(best, mask[centres] * correlation, out=best)
        total += float(best.sum())
    return total
