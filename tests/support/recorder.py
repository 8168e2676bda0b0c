"""A made recorder: two sensors watch one walker, and each cuts its own segments by its own clock.

Only the visible sensor sees the walker's hat, and only the thermal one the feet. So a result shows
where each sensor had the walker.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from support.images import texture

ROWS, COLS = 72, 128
HAT, BODY, FEET = slice(12, 20), slice(20, 50), slice(50, 58)
FASTEST = 30
"""The walker's speed, in pixels a second."""
EVENING = datetime(2026, 12, 25, 23, 59, 50)


def walker_at(seconds):
    """A path that never repeats."""
    return 64 + 30 * np.sin(0.55 * seconds) + 14 * np.sin(0.9 * seconds + 1.7 * np.sin(seconds / 9))


@cache
def ground():
    return cv2.normalize(
        cv2.GaussianBlur(texture(ROWS, COLS, seed=1), (0, 0), 1.5), None, 40, 100, cv2.NORM_MINMAX
    )


def seen(role, seconds):
    picture, own = ground().astype(np.float32), HAT if role == "visible" else FEET
    cover = np.clip(4 - np.abs(np.arange(COLS) - walker_at(seconds)), 0, 1)
    for rows in (own, BODY):
        picture[rows] += cover * (240 - picture[rows])
    return picture.round().astype(np.uint8)


def write(path, frames, rate=25, *, codec="libx264", pix_fmt="yuv420p", first=0, **how):
    """Grey or RGB frames. `how` may hold `format`, `options`, `aspect`, `created` and `sound`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fast = {"crf": "14", "preset": "ultrafast", "g": "20"} if codec == "libx264" else {}
    with av.open(str(path), "w", format=how.get("format")) as container:
        stream = container.add_stream(codec, rate, fast | how.get("options", {}))
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.thread_count = pix_fmt, 1
        if "aspect" in how:
            stream.codec_context.sample_aspect_ratio = how["aspect"]
        if "rotation" in how:
            stream.set_display_rotation(how["rotation"])
        if "created" in how:
            container.metadata["creation_time"] = f"{how['created'].isoformat()}Z"
        sound = how.get("sound") and container.add_stream(how["sound"], 8000, layout="mono")
        for number, pixels in enumerate(frames, first):
            grey = "gray16le" if pixels.dtype == np.uint16 else "gray"
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else grey)
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            tone = 9000 * np.sin(2 * np.pi * 440 * np.arange(8000 * len(frames) // rate) / 8000)
            samples = av.AudioFrame.from_ndarray(tone.astype(np.int16)[None], "s16", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux([*sound.encode(samples), *sound.encode()])
    return path


def film(path, role, start, seconds, rate=25, **how):
    frames = [seen(role, start + number / rate) for number in range(round(seconds * rate))]
    return write(path, frames, rate, **how)


@dataclass
class Sensor:
    role: str
    layout: str
    """A path for `strftime`."""
    rate: int = 10
    ahead: float = 0

    def record(self, folder, start, seconds, count=1, **how):
        """Segments from `start` seconds into the evening. Their names drop the fraction."""
        starts = [start + number * seconds for number in range(count)]
        return [
            film(folder / self.name(at), self.role, at, seconds, self.rate, **how) for at in starts
        ]

    def name(self, start):
        return (EVENING + timedelta(seconds=start + self.ahead)).strftime(self.layout)


def read(path):
    """The times of a clip's frames, and their luminance."""
    with av.open(str(path)) as container:
        frames = [(f.time, f.to_ndarray(format="gray")) for f in container.decode(video=0)]
    return np.array([time for time, _ in frames]), np.array([image for _, image in frames], int)


def strides(path):
    """For each frame, how far the feet are from the hat; NaN where it shows no feet."""
    frames = read(path)[1]

    def place(rows):
        rise = np.maximum((frames - ground())[:, rows].mean(axis=1) - 35, 0)
        with np.errstate(invalid="ignore"):
            return rise @ np.arange(COLS) / rise.sum(axis=1)

    return np.abs(place(FEET) - place(HAT))
