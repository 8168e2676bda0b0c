"""A line of text that a thermal camera burns into its picture, such as its clock."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.sources.masks import Rectangle

_MARGIN = 0.18  # Of the height. Cameras write along the top or the bottom.
_LOWEST_LETTER = 6
_LEAST_INK, _LEAST_CONTRAST = 190, 50
_FEWEST_LETTERS, _FEWEST_SHAPES = 5, 3
_WIDEST_SPACE = 2.5  # In letter heights.


def find_lettering(plane: Bytes) -> list[Rectangle]:
    """Rows of thin, white or black marks that stand on one line, and differ as letters do.

    Warm windows are solid, and fence posts are all alike.
    """
    rows, cols = plane.shape
    margin, lines = int(_MARGIN * rows), []
    stroke = np.ones((max(rows // 60, 3) | 1,) * 2, np.uint8)
    for top in (0, rows - margin) if margin > _LOWEST_LETTER else ():
        white = np.ascontiguousarray(plane[top : top + margin])
        # Some cameras write each letter in whichever shade its ground is not.
        for band in (white, ~white):
            thin = cv2.morphologyEx(band, cv2.MORPH_TOPHAT, stroke) >= _LEAST_CONTRAST
            for x, y, right, bottom in _lines(thin & (band >= _LEAST_INK)):
                across, down = bottom - y, (bottom - y) // 4 + 2  # For outlines and wider digits.
                x, y = max(x - across, 0), max(top + y - down, 0)
                right, bottom = min(right + across, cols), min(top + bottom + down, rows)
                lines.append(Rectangle(x, y, right - x, bottom - y))
    return lines


def erased(picture: Bytes, lines: Sequence[Rectangle]) -> Bytes:
    """Each is filled from the rows above and below it, so a body behind the text stays whole."""
    picture, last = picture.copy(), len(picture) - 1
    for x, y, width, height in lines:
        above, below = y - 1 if y else y + height, y + height if y + height <= last else y - 1
        first, second = (picture[row, x : x + width].astype(np.float32) for row in (above, below))
        shares = np.arange(1, height + 1, dtype=np.float32) / (height + 1)
        blend = first + np.multiply.outer(shares, second - first)
        picture[y : y + height, x : x + width] = np.rint(blend)
    return picture


def _lines(ink: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    x, y, width, height, area = stats.T
    is_letter = (height >= _LOWEST_LETTER) & (0.3 * height < width) & (width < 1.1 * height)
    is_letter &= (0.2 * width * height < area) & (area < 0.8 * width * height)
    is_letter[0] = False
    while np.count_nonzero(is_letter) >= _FEWEST_LETTERS:
        first = np.argmax(is_letter)
        top, bottom, slack = y[first], y[first] + height[first], max(height[first] // 10, 1)
        is_in_line = (np.abs(y - top) <= slack) & (np.abs(y + height - bottom) <= slack)
        is_within = (y >= top - 2 * slack) & (y + height <= bottom + height[first] // 3)
        marks = 1 + np.flatnonzero(is_within[1:])
        marks = marks[np.argsort(x[marks])]
        spaces = x[marks[1:]] - np.maximum.accumulate(x[marks] + width[marks])[:-1]
        for run in np.split(marks, 1 + np.flatnonzero(spaces > _WIDEST_SPACE * height[first])):
            letters = run[(is_letter & is_in_line)[run]]
            own = (labels[top:bottom, x[n] : x[n] + width[n]] == n for n in letters)
            if len(letters) >= _FEWEST_LETTERS and _count_shapes(own) >= _FEWEST_SHAPES:
                yield int(x[run[0]]), int(top), int((x + width)[run].max()), int(bottom)
        is_letter &= ~is_in_line


def _count_shapes(letters: Iterator[np.ndarray]) -> int:
    shapes: list[np.ndarray] = []
    for letter in letters:
        shape = cv2.resize(letter.astype(np.float32), (4, 6), interpolation=cv2.INTER_AREA)
        if all(np.abs(shape - known).mean() > 0.12 for known in shapes):
            shapes.append(shape)
    return len(shapes)
