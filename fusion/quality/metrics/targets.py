"""Whether warm people and vehicles stay bright, which the general metrics barely notice."""

import math

import numpy as np

from fusion.quality.metrics.histograms import Counts
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import tiles

_PERCENTILE = 99
_MIN_LEVELS_ABOVE_VISIBLE = 50
_MIN_PIXELS = 20


def hot_target_retention(scene: Scene) -> float | None:
    """``mean fused / mean infrared`` over the hot pixels; None if there are fewer than 20.

    The first source is the infrared. A pixel is hot when its infrared level is at or above the
    99th percentile, and at least 50 above its visible level.
    """
    infrared, visible = scene.sources
    threshold = _lowest_hot_level(scene.fused_against_sources[0].sum(axis=1))
    pixels = fused_total = infrared_total = 0
    for region in tiles(infrared.shape):
        heat = infrared[region].astype(np.int16)
        hot = (heat >= threshold) & (heat - visible[region] >= _MIN_LEVELS_ABOVE_VISIBLE)
        if scene.valid is not None:
            hot &= scene.valid[region]
        pixels += int(np.count_nonzero(hot))
        fused_total += int(scene.fused[region][hot].sum())
        infrared_total += int(heat[hot].sum())
    return fused_total / infrared_total if pixels >= _MIN_PIXELS else None


def _lowest_hot_level(counts: Counts) -> int:
    """Find the lowest level that occurs at or above the linearly interpolated percentile."""
    rank = math.ceil((counts.sum() - 1) * _PERCENTILE / 100)
    return int(np.searchsorted(counts.cumsum(), rank, side="right"))
