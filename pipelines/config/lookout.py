"""Which of the things that move in a camera's picture are events."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import NonNegativeInt

from fusion.sources.masks import Rectangle
from pipelines.config.loading import Config
from pipelines.config.sources import Rectangles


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


class LookoutConfig(Config):
    """Keys of a camera's table, or for all cameras at the top of the file."""

    ignore_zones: Rectangles = []
    least_event_size: NonNegativeInt = 0

    @property
    def lookout(self) -> Lookout:
        return Lookout(
            sorted({Rectangle(*zone) for zone in self.ignore_zones}), self.least_event_size
        )
