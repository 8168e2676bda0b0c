"""Finding the series of stills that a fixed camera took, by looking at a few of each.

Names cannot tell: a drone and a published data set number their pictures just as it does.
"""

import re
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, combinations

import numpy as np

from fusion.errors import InputError
from fusion.scene.views import VIEW_SHAPE, is_blank, is_same_view, view_of
from pipelines.archive.cameras import camera_in
from pipelines.archive.contents import Contents
from pipelines.archive.names.times import HOLE
from pipelines.formats import open_picture
from pipelines.formats.kinds import is_clip
from pipelines.readers import sensor_of
from pipelines.storage import File

_FEWEST_STILLS = 3
_MOST_SERIES = 1000
_MOST_BYTES = 24 * 2**20
_TIME = r"(?:19|20)\d\d[-_.]?\d\d[-_.]?\d\d[-\d_.:T ]*Z?"
_COUNTED = re.compile(rf"(?<!\d)(?:{_TIME}|\d\d[-_.:]\d\d[-_.:]\d\d[-\d_.]*|\d+(?:\.\d+)?)\Z")
_DATED_FOLDER = r"(?<![^/])(?:19|20)\d\d[-\d_.T ]*(?:[AP]M)?(?:/\d\d)*(?=/)"
_DAY = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d(?:[-_T ]?\d\d(?:[-_.:]?\d\d){1,2})?"
_DATES = re.compile(rf"{_DATED_FOLDER}|(?<!\d){_DAY}(?!\d)")


def fixed_cameras(
    scenes: Mapping[str, Sequence[str]], file_of: Callable[[str], File], contents: Contents
) -> dict[str, str]:
    """By scene, its camera. `scenes` are sorted, and each has its infrared first."""
    names, samples = list(scenes), {}
    series = dict(list(_series(names).items())[:_MOST_SERIES])
    for camera, runs in series.items():
        if sum(map(len, runs)) >= _FEWEST_STILLS:
            own = {place: scenes[names[number]] for place, number in _sampled(runs)}
            if all(map(_is_plain_pair, own.values())):
                samples[camera] = own
    keys = {key for own in samples.values() for pair in own.values() for key in pair}
    views = contents.ask(still_view, map(file_of, keys)).given if keys else {}
    found: dict[str, str] = {}
    for camera, own in samples.items():
        seen = {
            place: [np.frombuffer(b64decode(views[key]), np.uint8) for key in pair]
            for place, pair in own.items()
            if all(key in views for key in pair)
        }
        if _holds_still({n: np.reshape(pair, (2, *VIEW_SHAPE)) for n, pair in seen.items()}):
            for run in series[camera]:
                found |= dict.fromkeys(names[run.start : run.stop], camera)
    return found


def still_view(file: File) -> str:
    if file.size > _MOST_BYTES:
        raise InputError("it is too large for a camera's still")
    picture = open_picture(file)
    if picture.place:
        raise InputError("it is a map")
    return b64encode(view_of(picture.pages[0]).tobytes()).decode()


def _series(names: Sequence[str]) -> dict[str, list[range]]:
    """By camera, the runs of names that differ only in the number or the time that ends them."""
    series, first = defaultdict(list), 0
    while first < len(names):
        stop = first + 1
        if counted := _COUNTED.search(names[first], names[first].rfind("/") + 1):
            stem = names[first][: counted.start()]
            last = bisect_left(names, f"{stem}:", first) - 1  # The colon follows the digits.
            if _COUNTED.fullmatch(names[last], len(stem)):
                stop = last + 1
                if camera := camera_in(_DATES.sub(HOLE, stem) + HOLE):
                    series[camera].append(range(first, stop))
        first = stop
    return series


def _sampled(runs: Sequence[range]) -> Iterator[tuple[int, int]]:
    """Two neighbours at each end and in the middle: their places in the series, and in all."""
    stops = list(accumulate(map(len, runs)))
    count = stops[-1]
    for place in sorted({0, 1, count // 2 - 1, count // 2, count - 2, count - 1}):
        run = bisect_left(stops, place + 1)
        yield place, runs[run][place - stops[run]]


def _is_plain_pair(keys: Sequence[str]) -> bool:
    return len(keys) == 2 and not (is_clip(keys[0]) or sensor_of(keys[0]))


def _holds_still(views: Mapping[int, np.ndarray]) -> bool:
    """Most neighbours are alike, and so are two that lie far apart. It may have been knocked once.

    The visible picture changes with the light, so one likeness of it is enough.
    """
    pairs = list(combinations(views, 2))
    alike = {(a, b) for a, b in pairs if is_same_view(views[a][0], views[b][0])}
    near = [(a, b) in alike for a, b in pairs if b - a == 1]
    far = max(2, max(views, default=0) / 3)
    if not (2 * sum(near) > len(near) and any(b - a >= far for a, b in alike)):
        return False
    lit = [(a, b) for a, b in alike if not (is_blank(views[a][1]) or is_blank(views[b][1]))]
    return not lit or any(is_same_view(views[a][1], views[b][1]) for a, b in lit)
