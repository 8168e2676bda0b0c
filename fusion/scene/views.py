"""Telling from small copies of two pictures whether a camera took them from the same place."""

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.engine.tiles import whole
from fusion.sources.source import Source

VIEW_SHAPE = 48, 64
_CELLS = 4
_EDGES_AGREE = 0.6
_LEAST_AGREEING = 0.5
_LEAST_TEXTURED = 4
_LEAST_SPREAD = 0.15
_LEAST_STRUCTURE = 0.3


def view_of(source: Source) -> Bytes:
    """Each pixel is its rank among the others, which neither a gain nor a hot thing upsets."""
    values = np.nan_to_num(source.read(whole(source.shape))[0].mean(axis=-1, dtype=np.float32))
    small = cv2.resize(values, VIEW_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    ranks = np.searchsorted(np.sort(small, axis=None), small)
    return (ranks * 256 // small.size).astype(np.uint8)


def is_blank(view: Bytes) -> bool:
    """Flat, or only noise."""
    smooth = cv2.blur(view.astype(np.float32), (5, 5))
    return bool(smooth.std() <= _LEAST_STRUCTURE * view.std())


def is_same_view(one: Bytes, other: Bytes) -> bool:
    """Whether edges lie alike in half of the picture. A clock or a colour bar covers less."""
    first, second = _edges_by_cell(one), _edges_by_cell(other)
    strengths = np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1)
    is_textured = np.any([own > _LEAST_SPREAD * own.mean() for own in strengths], axis=0)
    agrees = np.abs((first * second).sum(axis=1)) > _EDGES_AGREE * strengths[0] * strengths[1]
    return bool(agrees.sum() >= max(_LEAST_AGREEING * is_textured.sum(), _LEAST_TEXTURED))


def _edges_by_cell(view: Bytes) -> np.ndarray:
    plane, (rows, cols) = view.astype(np.float32), np.floor_divide(VIEW_SHAPE, _CELLS)
    edges = cv2.GaussianBlur(plane, (0, 0), 0.7) - cv2.GaussianBlur(plane, (0, 0), 1.4)
    return edges.reshape(_CELLS, rows, _CELLS, cols).swapaxes(1, 2).reshape(_CELLS**2, -1)
