"""Finding lines of text, such as a clock, that a camera prints on its picture."""

import cv2
import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.tiles import Shape
from fusion.sources.source import Image

_STROKE, _LETTER_GAP = 5, 0.06  # In pixels, and of the width.
_LEAST_RISE, _LEAST_LEVEL = 40, 150
_FEWEST_MARKS, _LEAST_ASPECT, _TALLEST = 5, 4, 0.12


def writing_in(plane: Image, shape: Shape) -> Mask:
    """Level rows of thin bright marks, with a margin for the digits that are yet to come."""
    levels = cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA)
    if levels.dtype != np.uint8:  # Nothing is printed on a sensor's counts.
        return np.zeros(shape, bool)
    rises = cv2.morphologyEx(levels, cv2.MORPH_TOPHAT, np.ones((_STROKE, _STROKE), np.uint8))
    marks = ((rises > _LEAST_RISE) & (levels > _LEAST_LEVEL)).view(np.uint8)
    gap = round(_LETTER_GAP * levels.shape[1]) | 1
    lines = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8))
    found = np.zeros(levels.shape, bool)
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(lines)[2][1:]:
        is_line = _LEAST_ASPECT * height <= width and 4 <= height <= _TALLEST * len(levels)
        own = marks[y : y + height, x : x + width]
        if is_line and cv2.connectedComponents(own)[0] > _FEWEST_MARKS:
            found[max(y - 2, 0) : y + height + 2, max(x - gap, 0) : x + width + gap] = True
    return found
