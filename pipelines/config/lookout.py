"""Which of the things that move in a camera's picture are events."""

from collections.abc import Sequence
from typing import NamedTuple

from fusion.sources.masks import Rectangle


class Lookout(NamedTuple):
    """In the result's pixels. Rows keep every track, so a change holds for past nights too."""

    ignored_zones: Sequence[Rectangle] = ()
    least_size: int = 0

    def counts(self, box: Rectangle) -> bool:
        x, y = box.x + box.width / 2, box.y + box.height / 2
        return max(box.width, box.height) >= self.least_size and not any(
            0 <= x - zone.x <= zone.width and 0 <= y - zone.y <= zone.height
            for zone in self.ignored_zones
        )
