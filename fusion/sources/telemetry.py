"""Rows in which a thermal core sends its own state along with the picture."""

import numpy as np

from fusion.sources.source import Image

_MOST_ROWS = 4
_SENSOR_MULTIPLE = 4  # Of every sensor's height.
_SMALLEST_SENSOR = 24
_DEAD_PERCENT = 0.05  # Of the pixels, stuck at either end of the counts.


def picture_rows(counts: Image) -> slice:
    """Those of (rows, cols, bands) that are not telemetry, which stands first or last."""
    height, _, bands = counts.shape
    extra = height % _SENSOR_MULTIPLE or _MOST_ROWS
    if counts.dtype == np.uint16 and bands == 1 and height - extra >= _SMALLEST_SENSOR:
        for words, rest in (np.s_[-extra:, : height - extra], np.s_[:extra, extra:height]):
            if _are_words(counts[words, :, 0], counts[rest]):
                return rest
    return slice(0, height)


def _are_words(rows: Image, picture: Image) -> bool:
    """They are mostly unused, or else beyond the counts, and leap about as no hot pipe does."""
    low, high = np.percentile(picture, [_DEAD_PERCENT, 100 - _DEAD_PERCENT])
    is_foreign = (rows == 0) | (rows < low) | (rows > high)
    leaps = np.abs(np.diff(rows.astype(int))) > max(high - low, 255)
    return bool(low and is_foreign.mean(axis=1).min() > 0.5 and leaps.sum() >= 8)
