"""Made footage of a fixed thermal camera: a real background, drawn visitors, and the nuisances."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats

ROWS, COLS, RATE = 120, 160, 5
SLOT_SECONDS = 30
"""A visit at most is in each, with quiet before and after it."""
_FINE = 4  # Figures are drawn so many times as large, and then shrunk.
_EVENING = datetime(2026, 12, 25, 21, 57, 30)


@dataclass(frozen=True)
class Visit:
    times: Floats
    places: np.ndarray
    """Of the feet at those times, as complex numbers."""
    height: float
    warmth: float
    """Over the ground where it walks, in shares of the background's contrast."""

    @classmethod
    def made(cls, slot: float, random: np.random.Generator) -> "Visit":
        """People walk or run, any way across the picture. Some stop for a while, or turn back."""
        height = float(np.exp(random.uniform(np.log(12), np.log(60))))
        speed = height * random.choice([0.3, 0.8, 0.8, 2.2]) * random.uniform(0.8, 1.2)
        while True:
            ends = random.uniform(4, COLS - 4, 3) + 1j * random.uniform(height, ROWS, 3)
            if np.abs(np.diff(ends)).min() > 30:
                break
        steps = np.diff(ends)
        steps *= np.minimum(1, speed * random.uniform(2, 6, 2) / np.abs(steps))
        if abs(ends[0] + steps.sum() - ends[1]) > 30:
            steps[1] = -steps[0] * 1j ** random.uniform(-0.3, 0.3)
        first, second = np.maximum(np.abs(steps) / speed, 1)
        times = (
            slot + random.uniform(5, 8) + np.cumsum([0, first, random.choice([0, 0, 4]), second])
        )
        places = ends[0] + np.cumsum([0, steps[0], 0, steps[1]])
        return cls(times, places, height, random.uniform(0.25, 0.85))

    def draw(self, scene: Floats, time: float) -> None:
        if not self.times[0] <= time <= self.times[-1]:
            return
        feet = np.interp(time, self.times, self.places)
        walked = np.interp(time, self.times, np.cumsum(np.abs(np.diff(self.places, prepend=0))))
        swing, tall = 0.17 * np.sin(7 * walked / self.height), self.height
        figure = np.zeros((ROWS * _FINE, COLS * _FINE), np.uint8)
        for start, end, width, level in (
            (0.47j, swing, 0.1, 200),
            (0.47j, -swing, 0.1, 200),
            (0.75j, 0.52j, 0.22, 150),
            (0.93j, 0.92j, 0.13, 255),
        ):
            ends = [(feet + tall * np.conj(end)) * _FINE for end in (start, end)]
            first, last = ((round(end.real), round(end.imag)) for end in ends)
            cv2.line(figure, first, last, level, round(width * tall * _FINE))
        heat, cover = (
            cv2.resize(own, (COLS, ROWS), interpolation=cv2.INTER_AREA) / np.float32(255)
            for own in (figure, cv2.threshold(figure, 0, 255, cv2.THRESH_BINARY)[1])
        )
        if cover.any():
            ground = float((scene * cover).sum() / cover.sum())
            scene += cv2.GaussianBlur(cover * (ground - scene) + self.warmth * heat, (0, 0), 0.6)


class Camera:
    """Each has all the nuisances, at times and strengths of its own."""

    def __init__(self, background: Path, seconds: int, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        grey = np.asarray(cv2.imread(str(background), cv2.IMREAD_GRAYSCALE))
        ground = cv2.resize(grey, (COLS, ROWS), interpolation=cv2.INTER_AREA).astype(np.float32)
        cold, warm = np.percentile(ground, (1, 99))
        self._ground, self.seconds = ((ground - cold) / (warm - cold)).astype(np.float32), seconds
        slots = np.arange(0, seconds, SLOT_SECONDS)
        self.visits = [
            Visit.made(float(at), random) for at in np.delete(slots, random.integers(len(slots)))
        ]
        self._weather = [self._field(4) * 0.12 for _ in range(2)]
        self._noise = random.normal(0, random.uniform(1.5, 4), (ROWS * 9, COLS)).astype(np.float32)
        self._stripes = random.normal(0, 1.5, COLS).astype(np.float32)
        self._gains = np.repeat(random.uniform(110, 210, seconds // 20 + 2), 2)
        self._gain_times = np.cumsum(np.resize([19, 1], len(self._gains))) - random.uniform(0, 19)
        self._bend, self._rain_from = random.uniform(0.7, 1.3), random.uniform(0, seconds * 2 / 3)
        self._shutter_every, self._is_shutter_shown = random.uniform(40, 90), random.random() < 0.5
        self._lights_every, self._lights_row = random.uniform(35, 70), random.uniform(40, ROWS)
        self._rain_heat = int(random.integers(40, 130))
        self._clock_at = int(random.integers(2, 30)), int(random.choice([11, ROWS - 4]))

    def frames(self) -> Iterator[Bytes]:
        frame = np.zeros((ROWS, COLS), np.float32)
        for time in np.arange(self.seconds * RATE) / RATE:
            if (time + 1) % self._shutter_every >= 0.7:
                frame = self._sensed(self._scene(time), time)
            elif self._is_shutter_shown:
                frame = np.full_like(frame, 120)
            shown = frame.clip(0, 255).astype(np.uint8)
            clock = (_EVENING + timedelta(seconds=time)).strftime("%m-%d %H:%M:%S")
            cv2.putText(shown, clock, self._clock_at, cv2.FONT_HERSHEY_PLAIN, 0.8, 255)
            yield shown

    def record(self, file: Path) -> None:
        with av.open(str(file), "w") as container:
            options = {"crf": "26", "preset": "veryfast", "threads": "1", "g": "20"}
            stream = container.add_stream("libx264", RATE, options)
            stream.height, stream.width = ROWS, COLS
            for frame in self.frames():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            container.mux(stream.encode())

    def _scene(self, time: float) -> Floats:
        """In shares of the background's contrast."""
        turn = time / 60
        scene = self._ground + float(np.sin(turn)) * self._weather[0]
        scene += float(np.cos(turn)) * self._weather[1]
        for visit in self.visits:
            visit.draw(scene, time)
        if (share := time % self._lights_every / 5 - 2) < 1 and share > 0:  # Headlights sweep by.
            across = np.exp(-(((np.arange(COLS) - (1.6 * share - 0.3) * COLS) / 35) ** 2))
            down = np.exp(-(((np.arange(ROWS) - self._lights_row) / 25) ** 2))
            scene += 0.2 * np.outer(down, across)
        if 0 < time - self._rain_from < self.seconds / 3:
            scene = self._in_rain(scene)
        return np.asarray(scene)

    def _in_rain(self, scene: Floats) -> Floats:
        """With less contrast, warm streaks, and a wind that shakes the camera."""
        random, rain = self._random, np.zeros((ROWS, COLS), np.uint8)
        most = COLS, ROWS, 14, self._rain_heat
        for x, y, length, heat in random.integers((0, 0, 4, 10), most, (25, 4)).tolist():
            cv2.line(rain, (x, y), (x + length // 4, y + length), heat, 1 + (heat % 6 == 0))
        middle = random.normal(((COLS - 1) / 2, (ROWS - 1) / 2), 0.3).tolist()
        shaken = cv2.getRectSubPix(scene, (COLS, ROWS), middle)
        return np.asarray(0.8 * shaken + cv2.GaussianBlur(rain, (3, 3), 0.5) / np.float32(255))

    def _sensed(self, scene: Floats, time: float) -> Floats:
        """Each shutter leaves the sensor with another offset, and other stripes."""
        shutters = int((time + 1) // self._shutter_every)
        gain = float(np.interp(time, self._gain_times, self._gains))
        bent = cv2.pow(np.maximum(scene + 0.2, 0) / 1.4, self._bend ** float(np.sin(gain)))
        first = self._random.integers(len(self._noise) - ROWS)
        pattern = np.roll(self._stripes, 17 * shutters) + 12 * (shutters % 3)
        return np.asarray(gain * bent + pattern + self._noise[first : first + ROWS])

    def _field(self, side: int) -> Floats:
        coarse = self._random.uniform(-1, 1, (side, side)).astype(np.float32)
        return np.asarray(cv2.resize(coarse, (COLS, ROWS), interpolation=cv2.INTER_CUBIC))
