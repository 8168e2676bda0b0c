"""Multi-focus pairs with a known truth: a near layer before a far one, seen through a real lens.

A blurred near layer spills over the sharp one behind it, and a blurred highlight spreads over its
plain surroundings. Those two make the halos of real pairs; noise and flicker make their speckle.
"""

from collections.abc import Iterator
from itertools import permutations, product

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_sample_images

Picture = NDArray[np.uint8]
Layer = NDArray[np.floating]

_SIDE = 384
_BLUR_RADII = (2, 4, 9)
_BREATHING = 0.4
_NOISE = 1.5
_FLICKER = 0.04
_JPEG_QUALITY = 92


def made_pairs(seed: int = 0) -> Iterator[tuple[list[Picture], Picture]]:
    """Grey frames focused near and far, and the picture in which both layers are sharp."""
    random = np.random.default_rng(seed)
    photographs = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in load_sample_images().images]
    layers = [image[20:, 130:][:_SIDE, :_SIDE].astype(float) for image in photographs]
    for (near, far), radius in product(permutations([*layers, _poster(random)], 2), _BLUR_RADII):
        cover = (cv2.GaussianBlur(random.normal(size=near.shape), (0, 0), 40) > 0).astype(float)
        cover = cv2.GaussianBlur(cover, (0, 0), 0.6)
        frames = [
            cover * near + (1 - cover) * _defocus(far, radius),
            _defocus(cover * near, radius) + (1 - _defocus(cover, radius)) * far,
        ]
        gains = 1 - _FLICKER / 2, 1 + _FLICKER / 2
        shots = [_shoot(gain * frame, random) for gain, frame in zip(gains, frames, strict=True)]
        yield shots, _as_picture(cover * near + (1 - cover) * far)


def _poster(random: np.random.Generator) -> Layer:
    """A few bright words on a plain ground."""
    words = np.zeros((_SIDE, _SIDE), np.uint8)
    for top in range(50, _SIDE, 100):
        corner = int(random.integers(_SIDE // 2)), top
        cv2.putText(words, "in focus", corner, cv2.FONT_HERSHEY_DUPLEX, 1.2, 255, 2, cv2.LINE_AA)
    return np.linspace(50, 110, _SIDE) + 0.5 * cv2.GaussianBlur(words, (0, 0), 0.6)


def _defocus(layer: Layer, radius: int) -> Layer:
    """Spread over a disc, and off its centre, since a lens magnifies as it is focused."""
    down, across = np.mgrid[-2 * radius : 2 * radius + 1, -2 * radius : 2 * radius + 1]
    disc = np.hypot(down, across - _BREATHING * radius) <= radius
    return np.asarray(cv2.filter2D(layer, -1, disc / disc.sum()), float)


def _shoot(frame: Layer, random: np.random.Generator) -> Picture:
    noisy = _as_picture(frame + random.normal(0, _NOISE, frame.shape))
    _, file = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), np.uint8)


def _as_picture(layer: Layer) -> Picture:
    return np.rint(layer).clip(0, 255).astype(np.uint8)
