"""What was seen to move in a scene, as its row keeps it, and which of that a user cares for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from fusion.sources.masks import Rectangle

LEAD_SECONDS = 2.0
"""How much is shown before and after an event."""

TRACK = pa.struct(
    {
        "times": pa.list_(pa.float64()),
        "boxes": pa.list_(pa.list_(pa.int32())),
        "shown": pa.list_(pa.float32()),
        "score": pa.float32(),
        "stays": pa.bool_(),
    }
)
"""At a few moments, in seconds into the result: its box there, and how much of it showed."""


class Glimpse(NamedTuple):
    time: float
    box: Rectangle
    shown: float


class Sighting(NamedTuple):
    """The part of a track that counts."""

    first: Glimpse
    peak: Glimpse
    last: Glimpse
    score: float
    stays: bool


class Lookout(NamedTuple):
    """A camera's zones to ignore and its least size, in the result's pixels.

    Rows keep every track, so a change to these holds for all nights without reading any again.
    """

    zones: Sequence[Rectangle] = ()
    least_size: int = 0

    def sightings(self, tracks: Iterable[Mapping[str, Any]]) -> Iterator[Sighting]:
        for track in tracks:
            boxes = (Rectangle(*box) for box in track["boxes"])
            glimpses = map(Glimpse, track["times"], boxes, track["shown"])
            if kept := [each for each in glimpses if self._counts(each.box)]:
                peak = max(kept, key=lambda each: each.shown)
                stays = track["stays"] and kept[-1].time == track["times"][-1]
                yield Sighting(kept[0], peak, kept[-1], track["score"], stays)

    def _counts(self, box: Rectangle) -> bool:
        x, y = box.x + box.width / 2, box.y + box.height / 2
        return max(box.width, box.height) >= self.least_size and not any(
            0 <= x - zone.x <= zone.width and 0 <= y - zone.y <= zone.height for zone in self.zones
        )
