"""Mending a camera that stamps one frame rate and delivers another.

The names' ends, or else the partner's length, say how long a clip should be. A clip that was cut
short disagrees with them too, so the motion decides.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.engine.video.planes import thumbnail
from fusion.engine.video.rates import Bustle, agrees_better
from pipelines.formats.clips import Clip
from pipelines.formats.clips.pictures import rough_grey_of
from pipelines.scenes.clips.segment_track import Placed
from pipelines.scenes.clips.syncing import STRETCH_SECONDS, busiest_first

_ROUNDING_SECONDS = 1.5
_LARGEST_FACTOR = 2.6  # As for 10 frames a second that are stamped 25.
_STRETCHES = 4
_THUMBNAIL = 48, 64

Named = Sequence[float | None]
"""The seconds that each clip's name gives it. The leading one is the last."""


def mend_rates(leading: Clip, others: Sequence[Placed], named: Named, reach: float) -> bool:
    """Retime the clips of the sensor whose rate is wrong. Says whether there was one."""
    reach = max(reach, 1)
    margin = np.array([-1, 1]) * (reach + _ROUNDING_SECONDS)
    for own, their in _suspected_factors(leading, others, named):
        busiest = _busiest(leading)
        ours = Bustle.joined(_bustle(leading, stretch[None]) for stretch in busiest)
        if_mended, if_stored = own * busiest + margin, busiest + margin
        theirs = [
            _bustle(clip, np.vstack([(if_mended - start) / their, if_stored - start]))
            for clip, start in others
        ]
        mended, stored = (
            Bustle.joined(b.slowed(factor, o.start) for b, o in zip(theirs, others, strict=True))
            for factor in (their, 1)
        )
        if agrees_better((ours.slowed(own, 0), mended), (ours, stored), reach):
            leading.slow_down(own)
            for other in others:
                other.clip.slow_down(their)
            return True
    return False


def _suspected_factors(
    leading: Clip, others: Sequence[Placed], named: Named
) -> Iterator[tuple[float, float]]:
    """For the leading clip, and for the others."""
    seconds = leading.index.seconds
    near = [
        (other, length)
        for other, length in zip(others, named, strict=False)
        if other.start < seconds and other.end > 0
    ]
    if not near or len(leading.index.stamps) < 2:
        return
    other, length = near[0]
    if named[-1] is None and abs(other.start) < _ROUNDING_SECONDS and len(near) == 1:
        length = seconds
    own, their = _factor(seconds, named[-1]), _factor(other.clip.index.seconds, length)
    yield from {(own, 1.0), (1.0, their)} - {(1.0, 1.0)}


def _factor(stored: float, meant: float | None) -> float:
    if not meant or abs(meant - stored) < _ROUNDING_SECONDS:
        return 1.0
    return meant / stored if 1 / _LARGEST_FACTOR < meant / stored < _LARGEST_FACTOR else 1.0


def _busiest(clip: Clip) -> AnyFloats:
    """The start and the end of each stretch."""
    return np.add.outer(busiest_first(clip.index)[:_STRETCHES], [0, 1]) * STRETCH_SECONDS


def _bustle(clip: Clip, windows: AnyFloats) -> Bustle:
    """Between each start and its end, at about ten frames a second. No more is decoded."""
    index = clip.index
    positions = np.arange(0, len(index.times), max(round(0.1 / index.interval), 1))
    times = index.times[positions, None]
    positions = positions[((windows[:, 0] <= times) & (times < windows[:, 1])).any(axis=1)]
    frames = map(rough_grey_of, clip.frames_at(positions, rough=True))
    return Bustle.of(index.times[positions], (thumbnail(frame, _THUMBNAIL) for frame in frames))
