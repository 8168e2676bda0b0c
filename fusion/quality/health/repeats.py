"""Telling that a camera has sent the same picture again. Noise makes live pictures differ."""

import hashlib

import numpy as np

from fusion.quality.health.expectations import EXPECTATIONS
from fusion.scene.scene import Scene
from fusion.sources.source import Source

NOTHING_SHOWN = 0
"""The hash of every constant picture. One black frame is like another, frozen or not."""

_ROW_SPACING = 8
_LONGEST_SIDE = 2048


def pixel_hashes(scene: Scene) -> tuple[int, ...]:
    """One for each source, to compare with those of the camera's other scenes."""
    return tuple(map(_hash, scene.originals)) if EXPECTATIONS[scene.task.name].is_live else ()


def between_captions(rows: int) -> slice:
    """A recorder's clock, at the top or the bottom, goes on when the picture has frozen."""
    return _middle(rows, rows // 8)


def _middle(size: int, margin: int) -> slice:
    margin = max(margin, (size - _LONGEST_SIDE) // 2)
    return slice(margin, size - margin)


def _hash(source: Source) -> int:
    rows, cols = source.shape
    pixels = source.read((between_captions(rows), _middle(cols, 0))).values
    lines = np.ascontiguousarray(pixels[::_ROW_SPACING])
    if lines.min() == lines.max():
        return NOTHING_SHOWN
    return int.from_bytes(hashlib.blake2b(lines.data, digest_size=8).digest(), signed=True)
