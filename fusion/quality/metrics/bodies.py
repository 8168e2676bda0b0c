"""Whether warm bodies, such as people, stand out in the result as they do in the infrared."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats, Mask
from fusion.engine.tiles import Region, grown, relative, shape_of
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import Grey

LOST_BELOW = 0.5

_LEAST_ROWS, _LEAST_LEVELS = 16, 25
_THRESHOLDS = 100, 70, 45, _LEAST_LEVELS
_WIDTHS = 1 / 5, 1  # As shares of the height.
_LEAST_FILL = 0.35


class Body(NamedTuple):
    region: Region
    """Its box, with a margin of half the box's width on every side."""
    inside: Mask
    """The part of the box above its Otsu threshold. The rest of the region is the ring."""

    @classmethod
    def within(cls, box: Region, infrared: Grey) -> "Body | None":
        """None if the box is under 16 rows, or its body under 25 levels warmer than the ring."""
        rows, cols = shape_of(box)
        if rows < _LEAST_ROWS or cols < 1:
            return None
        region = grown(box, max(cols // 2, 1), (len(infrared), infrared.shape[1]))
        inside, around = np.zeros(shape_of(region), bool), infrared[region]
        inside[relative(box, region)] = cv2.threshold(infrared[box], 0, 1, cv2.THRESH_OTSU)[1]
        if inside.all() or not inside.any():
            return None
        is_warm = around[inside].mean() - around[~inside].mean() >= _LEAST_LEVELS
        return cls(region, inside) if is_warm else None

    def share_kept(self, infrared: Grey, result: Bytes) -> float:
        """Its contrast in a grey or RGB result, over that in the infrared."""
        return self._contrast(result) / self._contrast(infrared)

    def _contrast(self, picture: Bytes) -> float:
        colours = in_lab(picture[self.region])
        return float(np.linalg.norm(colours[self.inside].mean(0) - colours[~self.inside].mean(0)))


def in_lab(picture: Bytes) -> Floats:
    """CIE Lab, of a grey or RGB picture in sRGB."""
    rgb = np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))
    return np.asarray(cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2Lab))


def warm_bodies_lost(scene: Scene) -> float | None:
    """The share of warm bodies that keep under half of their contrast; None if there are none.

    The first source is the infrared. Contrast is the distance in CIE Lab between the mean colours
    of a body and of its ring.
    """
    kept = [
        body.share_kept(sample.sources[0], sample.in_colour)
        for sample in scene.samples()
        for body in upright_bodies(sample.sources[0])
        if sample.valid[body.region].all()
    ]
    return float(np.less(kept, LOST_BELOW).mean()) if kept else None


def upright_bodies(infrared: Grey) -> Iterator[Body]:
    """Warm patches of about a person's shape, which are narrower than a fifth of the height.

    Each is taken at the highest threshold that gives that shape, to part it from warm ground.
    """
    square = np.ones((max(len(infrared) // 5, _LEAST_ROWS) | 1,) * 2, np.uint8)
    above = cv2.morphologyEx(infrared, cv2.MORPH_TOPHAT, square)
    taken = np.zeros(infrared.shape, bool)
    for threshold in _THRESHOLDS:
        patches = cv2.connectedComponentsWithStats((above >= threshold).view(np.uint8))[2][1:]
        for left, top, cols, rows, area in patches[patches[:, 3] >= _LEAST_ROWS].tolist():
            box = slice(top, top + rows), slice(left, left + cols)
            has_shape = (
                _WIDTHS[0] <= cols / rows <= _WIDTHS[1] and area >= _LEAST_FILL * rows * cols
            )
            if has_shape and not taken[box].any() and (body := Body.within(box, infrared)):
                taken[box] = True
                yield body
