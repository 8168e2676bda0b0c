"""What was seen to move in a scene, as its row keeps it, and which of that a user cares for."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from fusion.sources.masks import Rectangle
from pipelines.config.lookout import Lookout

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


def sightings(tracks: Iterable[Mapping[str, Any]], lookout: Lookout) -> Iterator[Sighting]:
    for track in tracks:
        boxes = (Rectangle(*box) for box in track["boxes"])
        glimpses = map(Glimpse, track["times"], boxes, track["shown"])
        if kept := [each for each in glimpses if lookout.counts(each.box)]:
            peak = max(kept, key=lambda each: each.shown)
            stays = track["stays"] and kept[-1].time == track["times"][-1]
            yield Sighting(kept[0], peak, kept[-1], track["score"], stays)
