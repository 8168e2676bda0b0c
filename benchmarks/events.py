"""How many visitors are found in made footage, and how many events are false.

    python -m benchmarks.events [tuning]

The backgrounds are of test sets. With `tuning` they are of the training sets, with other seeds.
"""

import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.common import Targets, data_set
from benchmarks.made_visits import COLS, RATE, ROWS, Camera, Visit
from fusion.events import watch
from fusion.sources.resampling import Affine
from pipelines.config.lookout import Lookout
from pipelines.formats.clips import Clip
from pipelines.formats.clips.pictures import grey_of
from pipelines.output.events.joining import Event, join_events
from pipelines.scenes.watched import Placing, of_scene, watched_columns
from pipelines.storage import File, Store

_SETS = {
    "measuring": {"roadscene-test": "IR*", "tno-test": "IR*", "msrs": "ir/*"},
    "tuning": {"roadscene-train": "IR/*", "msrs-train": "ir/*", "m3svd-train": "ir/*"},
}
_CAMERAS_OF_A_SET, _SECONDS = 10, 240
_SEGMENT_SECONDS, _MARGIN_SECONDS = 80, 10
_EVENING = datetime(2026, 12, 25, 22)


def main() -> None:
    sets = _SETS[purpose := "tuning" if "tuning" in sys.argv else "measuring"]
    visits, false, hours, errors = 0, 0, 0.0, list[float]()
    for seed, background in enumerate(_backgrounds(sets), 100 * list(_SETS).index(purpose)):
        camera = Camera(background, _SECONDS, seed)
        events = _events_of(camera)
        for visit in camera.visits:
            if own := [event for event in events if _shows(event, visit)]:
                ends = _seconds(own[0])[0], _seconds(own[-1])[1]
                errors.append(np.abs(ends - visit.times[[0, -1]]).max())
            else:
                print(f"missed: {background.name} at {visit.times[0]:.0f} s, {visit.height:.0f} px")
        for event in events:
            if not any(_shows(event, visit) for visit in camera.visits):
                print(f"false: {background.name} at {_seconds(event)[0]:.0f} s")
                false += 1
        visits, hours = visits + len(camera.visits), hours + _SECONDS / 3600
    print(f"{len(errors)} of {visits} visits found, and {false} false events in {hours:.1f} hours")
    print(f"both ends are within a second for {np.mean(np.less_equal(errors, 1)):.0%} of those")
    targets = Targets()
    targets.at_least("share of the visitors found", len(errors) / visits, 0.95)
    targets.at_most("false events an hour", false / hours, 1)
    targets.exit()


def _backgrounds(sets: dict[str, str]) -> Iterator[Path]:
    for name, pattern in sets.items():
        files = sorted(data_set(name).glob(pattern))
        yield from (files[n * len(files) // _CAMERAS_OF_A_SET] for n in range(_CAMERAS_OF_A_SET))


def _events_of(camera: Camera) -> list[Event]:
    """Each segment is watched on its own, as a run does."""
    with tempfile.TemporaryDirectory() as folder:
        camera.record(file := Path(folder) / "thermal.mp4")
        clip = Clip(File.at(Store.at(str(file))))
        planes = map(grey_of, clip.frames_at(range(camera.seconds * RATE)))
        frames = list(zip(clip.index.times, planes, strict=True))
    rows, placing = [], Placing(Affine(), (ROWS, COLS), (ROWS, COLS))
    for start in range(0, camera.seconds, _SEGMENT_SECONDS):
        first, stop = start - _MARGIN_SECONDS, start + _SEGMENT_SECONDS + _MARGIN_SECONDS
        found = watch(frames[max(first, 0) * RATE : stop * RATE])
        row = {"scene": str(start), "camera": "made", "is_still": False}
        row["taken_at"] = _EVENING.replace(minute=start // 60, second=start % 60)
        columns = watched_columns(found, start, _SEGMENT_SECONDS, placing)
        rows.append(row | of_scene([columns], Lookout(), start))
    return join_events(rows, lambda _: Lookout())


def _seconds(event: Event) -> tuple[float, float]:
    start, _, end = ((time - _EVENING).total_seconds() for time in event.span)
    return start, end


def _shows(event: Event, visit: Visit) -> bool:
    """Whether it has a box on the visitor, so that no event in the rain gets the credit."""
    for seen in event.seen:
        time, (x, y, width, height), _ = seen.sighting.peak
        time = (seen.at(time) - _EVENING).total_seconds()
        middle = np.interp(time, visit.times, visit.places) - 0.5j * visit.height
        is_near = abs(complex(x + width / 2, y + height / 2) - middle) < 0.6 * visit.height
        if is_near and visit.times[0] - 1 <= time <= visit.times[-1] + 1:
            return True
    return False


if __name__ == "__main__":
    main()
