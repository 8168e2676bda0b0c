"""Whether what the infrared shows survives where lamps whiten the visible."""

import cv2
import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.engine.tiles import cut_tiles
from fusion.quality.metrics.histograms import Counts
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import TILE_SHAPE, read
from fusion.quality.metrics.windows import gaussian

_WHITE, _WHITE_SIDE = 235, 5
_SIGMA, _RADIUS = 1.5, 6
_MIN_PIXELS = 500
_BRIGHT_MEDIAN = 128


def glare_detail(scene: Scene) -> float | None:
    """``sum (grad A . grad F) / sum |grad A|^2`` where the visible's 5x5 minimum is at least 235.

    A is the infrared, and gradients are Gaussian derivatives with a sigma of 1.5, mirrored at the
    border. None if that region has under 500 pixels, if the visible's median is 128 or more, as by
    day, or if the mean of ``|grad A|^2`` there is under 1.
    """
    infrared, visible = scene.sources
    if _median(scene.fused_against_sources[1].sum(axis=1)) >= _BRIGHT_MEDIAN:
        return None
    kept = present = pixels = 0.0
    for tile in cut_tiles((len(visible), visible.shape[1]), max(TILE_SHAPE), _RADIUS):
        darkest = cv2.erode(visible[tile.read].copy(), np.ones((_WHITE_SIDE,) * 2, np.uint8))
        if not (white := darkest[tile.keep] >= _WHITE).any():
            continue
        given, shown = (
            _gradients(read(plane, scene.valid, tile.read))[:, *tile.keep][:, white]
            for plane in (infrared, scene.fused)
        )
        known = ~np.isnan(given).any(axis=0)
        kept += np.sum(given * shown, where=known)
        present += np.sum(given * given, where=known)
        pixels += np.count_nonzero(known)
    return kept / present if present >= pixels >= _MIN_PIXELS else None


def _median(counts: Counts) -> float:
    middles = (counts.sum() - 1) // 2, counts.sum() // 2
    return float(np.mean(np.searchsorted(counts.cumsum(), middles, side="right")))


def _gradients(tile: AnyFloats) -> AnyFloats:
    smooth = gaussian(2 * _RADIUS + 1, _SIGMA)
    slope = smooth * np.arange(-_RADIUS, _RADIUS + 1) / _SIGMA**2
    return np.array(
        [
            cv2.sepFilter2D(tile, -1, across, down, borderType=cv2.BORDER_REFLECT)
            for across, down in ((slope, smooth), (smooth, slope))
        ]
    )
