"""Synthetic infrared and visible pairs, made from the photographs that scikit-learn ships.

The visible frames are crops, dimmed as if at dusk. The "infrared" ones are no measurements: a soft
rendering of the same crop, with warm figures that the visible frame hardly shows.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion.engine.colour import luminance

SCENES = 8
_ROWS, _COLS = 360, 480


def demo_scenes() -> Iterator[tuple[str, NDArray[np.uint8], NDArray[np.uint8]]]:
    from sklearn.datasets import load_sample_images

    photographs, random = load_sample_images().images, np.random.default_rng(0)
    for number in range(SCENES):
        photograph = photographs[number % len(photographs)]
        top, left = random.integers(np.subtract(photograph.shape[:2], (_ROWS, _COLS)))
        crop = photograph[top : top + _ROWS, left : left + _COLS].astype(np.float32) / 255
        figures = _figures(random)

        ground = 0.1 + 0.25 * cv2.GaussianBlur(luminance(crop), (0, 0), 2.5)
        infrared = ground + figures * (0.92 - ground) + random.normal(0, 0.004, ground.shape)
        visible = crop**1.3 * random.uniform(0.55, 0.8) * (1 - 0.15 * figures[..., None])
        yield f"synthetic-{number + 1:02d}", _bytes(infrared), _bytes(visible)


def _figures(random: np.random.Generator) -> Floats:
    """The coverage, from 0 to 1, of three walking figures."""
    canvas = np.zeros((_ROWS, _COLS), np.uint8)
    for third in range(3):
        unit = int(random.integers(5, 9))
        neck = np.array([(third + random.uniform(0.25, 0.75)) * _COLS / 3, _ROWS - 13.0 * unit])
        hip, stride = neck + np.array([0, 4 * unit]), random.uniform(0.6, 1.6)
        limbs = [(neck + np.array([0, unit]), hip, 2.2)]
        for side in (-1, 1):
            limbs.append((hip, hip + np.array([side * stride, 5]) * unit, 1.1))
            shoulder = neck + np.array([side * unit, 0.6 * unit])
            limbs.append((shoulder, shoulder + np.array([side * 0.7, 3.6]) * unit, 0.7))
        for start, end, width in limbs:
            cv2.line(canvas, _point(start), _point(end), 225, round(width * unit), cv2.LINE_AA)
        cv2.circle(canvas, _point(neck - np.array([0, 1.1 * unit])), unit, 255, -1, cv2.LINE_AA)
    return (cv2.GaussianBlur(canvas, (0, 0), 1) / 255).astype(np.float32)


def _point(position: NDArray[np.floating]) -> tuple[int, int]:
    return round(position[0]), round(position[1])


def _bytes(image: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
