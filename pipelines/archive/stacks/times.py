"""Stacks whose frames' names hold the times at which they were taken, beside their marks."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from pipelines.archive.stacks.marks import Frame, Mark, last_mark
from pipelines.times import stamps_in
from pipelines.words import shape_of

_BURST_SECONDS = 3
_EXPOSURE_SECONDS = 65  # Half a minute, and as long again for a dark frame.
_FEWEST_DIGITS = 10


def joined_by_time(stacks: dict[str, list[Frame]]) -> Iterator[list[Frame]]:
    """Stacks that differ only in a time are one, if they follow closely and share no mark."""
    series: dict[str, list[tuple[datetime, str]]] = defaultdict(list)
    for name, frames in stacks.items():
        if _may_be_timed(shape_of(name)) and (stamps := [*stamps_in(name, name.rfind("/") + 1)]):
            time, start, end = stamps[-1]
            series[f"{name[:start]}\0{name[end:]}"].append((time, name))
        else:
            yield frames
    for timed in series.values():
        (last, first), *rest = sorted(timed)
        frames, latest = stacks[first], stacks[first]
        for time, name in rest:
            more, passed = stacks[name], (time - last).total_seconds()
            # Under a counter that runs on, two stacks share no mark either. But each is whole.
            most = _EXPOSURE_SECONDS if 1 in (len(latest), len(more)) else _BURST_SECONDS
            if passed <= most and {f.mark for f in frames}.isdisjoint(f.mark for f in more):
                frames = frames + [frame._replace(scene=frames[0].scene) for frame in more]
            else:
                yield frames
                frames = more
            last, latest = time, more
        yield frames


def mark_before_time(stem: str) -> tuple[str, Mark] | None:
    """Split `x_2_20261225_120000` into `x_20261225_120000` and its mark."""
    stamps = list(stamps_in(stem)) if _may_be_timed(shape_of(stem)) else []
    if not (stamps and (found := last_mark(stem[: stamps[-1].start]))):
        return None
    return "_".join(filter(None, [found[0], stem[stamps[-1].start :]])), found[1]


@lru_cache(maxsize=4096)
def _may_be_timed(shape: str) -> bool:
    return shape.rpartition("/")[2].count("0") >= _FEWEST_DIGITS
