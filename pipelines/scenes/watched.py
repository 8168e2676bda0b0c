"""From what was found in a thermal camera's frames to the columns of a scene's row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.engine.tiles import Shape, whole
from fusion.engine.video.planes import plane_of
from fusion.events import Track, Watch, Watched, watch
from fusion.scene.scene import Calibration
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from pipelines.config.lookout import Lookout
from pipelines.scenes.sightings import sightings

_MOST_GLIMPSES = 12
_LONGEST_BLINK_SECONDS = 2.0  # A shutter takes less, and nobody passes unseen in that time.
_HALF_SCORE_AT = 3.0  # Times the least that counts.
_CUT_OFF = 0.3  # How much of what it shows counts, for a thing that reaches out of the picture.


class Placing(NamedTuple):
    """Where a thermal frame lies in a result."""

    to_thermal: Callable[[Any, Any], tuple[Any, Any]]
    """From a place in the result."""
    thermal: Shape
    result: Shape

    @classmethod
    def of(cls, calibration: Calibration | None, thermal: Shape, result: Shape) -> "Placing":
        """Without a calibration, both are taken to have one view."""
        if calibration is None:
            return cls(Affine.stretching(result, thermal), thermal, result)
        to_thermal = Affine.stretching(calibration.shapes[0], thermal) @ calibration.transforms[0]
        return cls(to_thermal @ Affine.stretching(result, calibration.shapes[1]), thermal, result)

    def boxes(self, boxes: AnyFloats) -> AnyFloats:
        """Cut to the result. A lens's bend has no inverse, so each corner is approached."""
        x, y, width, height = boxes.T
        wanted = np.array([[x, x + width] * 2, [y, y, y + height, y + height]])
        size = np.array(self.result[::-1], float)
        middle = np.array(self.to_thermal(*size / 2))
        slopes = np.array([self.to_thermal(*size / 2 + step) - middle for step in np.eye(2)]).T
        places = np.zeros_like(wanted) + size[:, None, None] / 2
        for _ in range(6):
            misses = wanted - np.array(self.to_thermal(*places))
            places += np.tensordot(np.linalg.inv(slopes), misses, 1)
            places = places.clip(-size[:, None, None] / 4, size[:, None, None] * 5 / 4)
        first, last = (edge.T.clip(0, size).round() for edge in (places.min(1), places.max(1)))
        return np.hstack([first, last - first])


def watch_sources(sources: Iterable[tuple[float, Source]], interval: float) -> Watch:
    """What is masked in the first is left out of all."""
    if not (first := next(sources := iter(sources), None)):
        return watch([])
    valid = first[1].read(whole(first[1].shape)).valid

    def planes() -> Iterator[tuple[float, Any]]:
        yield first[0], plane_of(first[1])
        yield from ((time, plane_of(source)) for time, source in sources)

    return watch(planes(), interval, None if valid is None else ~valid)


def watched_columns(found: Watch, start: float, seconds: float, placing: Placing) -> dict[str, Any]:
    """For so many seconds from `start`, with times on the watch's axis. It may reach beyond."""

    def is_own(times: AnyFloats) -> Any:
        return (times >= start) & (times < start + seconds - 1e-6)

    seen, turning = (np.count_nonzero(is_own(times)) for times in (found.seen, found.turning))
    if turning > seen or not seen:
        return unwatched(Watched.CAMERA_MOVES if turning else Watched.NO_THERMAL, start, seconds)
    tracks = (_as_stored(track, is_own(track.times), placing) for track in found.tracks)
    return {
        "duration": seconds,
        "watched": Watched.YES.value,
        "unseen": _gaps(found.seen[is_own(found.seen)], start, start + seconds, found.interval),
        "tracks": list(filter(None, tracks)),
    }


def unwatched(why: Watched, start: float, seconds: float) -> dict[str, Any]:
    unseen = [[start, start + seconds]]
    return {"duration": seconds, "watched": why.value, "unseen": unseen, "tracks": []}


def of_scene(parts: Sequence[dict[str, Any]], lookout: Lookout, start: float = 0) -> dict[str, Any]:
    """The columns of a scene that begins at `start`, from those of its parts."""

    def since_start(times: Sequence[float]) -> list[float]:
        return [round(time - start, 3) for time in times]

    tracks = [
        own | {"times": since_start(own["times"])} for part in parts for own in part["tracks"]
    ]
    best = max(
        (own.peak for own in sightings(tracks, lookout)), key=lambda g: g.shown, default=None
    )
    return {
        "duration": round(sum(part["duration"] for part in parts), 3),
        "watched": min((part["watched"] for part in parts), key=list(Watched).index),
        "unseen": sorted(since_start(gap) for part in parts for gap in part["unseen"]),
        "telling_at": best and best.time,
        "tracks": sorted(tracks, key=lambda own: own["times"]),
    }


def _as_stored(track: Track, is_own: Any, placing: Placing) -> dict[str, Any] | None:
    """What only the thermal sensor has in view is in no result."""
    if not is_own.any():
        return None
    boxes = placing.boxes(track.boxes)
    if not (own := np.flatnonzero(is_own & (boxes[:, 2:].min(axis=1) > 0))).size:
        return None
    corners = track.boxes[:, :2], track.boxes[:, :2] + track.boxes[:, 2:]
    is_whole = ((corners[0] > 0) & (corners[1] < placing.thermal[::-1])).all(axis=1)
    shown = track.masses * np.where(is_whole, 1, _CUT_OFF)
    spread = np.linspace(0, len(own) - 1, _MOST_GLIMPSES - 1).round().astype(int)
    kept = own[np.union1d(spread, [shown[own].argmax()])]
    clarity = float(np.median(track.clarities))
    return {
        "times": track.times[kept].tolist(),
        "boxes": boxes[kept].astype(int).tolist(),
        "shown": shown[kept].tolist(),
        "score": round(clarity / (clarity + _HALF_SCORE_AT), 2),
        "stays": track.stays,
    }


def _gaps(seen: AnyFloats, start: float, end: float, interval: float) -> list[list[float]]:
    """A frame stands for the time up to the next that is due."""
    gaps = np.c_[np.r_[start, seen + interval], np.r_[seen, end]]
    return list(gaps[np.diff(gaps)[:, 0] > max(_LONGEST_BLINK_SECONDS, interval)].tolist())
