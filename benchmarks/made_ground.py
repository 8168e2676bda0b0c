"""Pan and multispectral pairs with a known truth, from made ground under made sensors.

The ground is fields, water, trees and roofs, each with a spectrum, under texture and shadows.
Sensors differ in their bands, in how much of those the pan covers, in blur and in noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats

_SIDE = 288
_WAVELENGTHS = (425, 480, 545, 605, 660, 725, 830, 950, 1600)
_LEAF, _SOIL, _WATER, _ROOF = _SPECTRA = np.array(
    [
        (0.03, 0.035, 0.08, 0.055, 0.035, 0.24, 0.45, 0.45, 0.20),
        (0.07, 0.09, 0.13, 0.17, 0.20, 0.23, 0.26, 0.29, 0.36),
        (0.05, 0.055, 0.06, 0.04, 0.03, 0.015, 0.01, 0.005, 0.003),
        (0.18, 0.20, 0.22, 0.23, 0.23, 0.24, 0.24, 0.24, 0.25),
    ]
)
_HAZE = 0.05 * (480 / np.array(_WAVELENGTHS)) ** 4
_BAND_SETS = ([1, 2, 4], [1, 2, 4, 6], [1, 2, 4, 6], list(range(8)), [1, 2, 4, 6, 8])
_PANS = {"visible": slice(2, 5), "to the red edge": slice(1, 6), "wide": slice(1, 7)}


class MadePair(NamedTuple):
    name: str
    pan: Floats
    bands: Floats
    truth: Floats


def made_pairs(count: int, seed: int = 0) -> Iterator[MadePair]:
    random = np.random.default_rng(seed)
    for _ in range(count):
        light, cover = ground(random), str(random.choice(list(_PANS)))
        chosen = _BAND_SETS[random.integers(len(_BAND_SETS))]
        yield observed(cover, light[_PANS[cover]].mean(axis=0), light[chosen], random)


def observed(name: str, pan: Floats, light: Floats, random: np.random.Generator) -> MadePair:
    ratio, blur = int(random.choice([2, 3, 4, 4])), random.uniform(0.2, 0.55)
    noise = random.choice([0.0005, 0.002, 0.006])
    softness = random.uniform(0.3, 0.7)

    def noisy(image: Floats) -> Floats:
        spread = noise * image.mean(axis=(1, 2), keepdims=True)
        return (image + spread * random.normal(size=image.shape)).clip(0).astype(np.float32)

    truth = np.array([cv2.GaussianBlur(band, (0, 0), softness) for band in light])
    blurs = ratio * blur * random.uniform(0.93, 1.07, len(truth))
    blurred = (cv2.GaussianBlur(band, (0, 0), own) for band, own in zip(truth, blurs, strict=True))
    size = pan.shape[1] // ratio, pan.shape[0] // ratio
    bands = np.array([cv2.resize(band, size, interpolation=cv2.INTER_AREA) for band in blurred])
    pan = np.asarray(cv2.GaussianBlur(pan, (0, 0), softness * random.uniform(0.6, 1.1)), np.float32)
    label = f"{len(truth)} bands, pan {name}, ratio {ratio}, blur {blur:.2f}, noise {noise:.2%}"
    return MadePair(label, noisy(pan[None]), noisy(bands), truth)


def ground(random: np.random.Generator) -> Floats:
    """(wavelengths, rows, cols)"""
    side, shares = 2 * _SIDE, random.dirichlet([3, 2, 0.6, 1.5])
    plots, heights = np.zeros((side, side), np.int32), np.zeros((side, side), np.uint8)
    spectra = [_LEAF]
    smallest, count = random.choice([3, 5, 12]), int(random.choice([600, 2500]))
    for size in np.sort(smallest / random.uniform(4e-4, 1, count) ** 0.7)[::-1].clip(max=side / 2):
        kind = random.choice(len(_SPECTRA), p=shares)
        mixed = _SPECTRA[kind] + random.uniform(0, 0.6) * (kind < 2) * (_SOIL - _SPECTRA[kind])
        tint = np.cumsum(random.normal(0, (0.06, 0.04, 0.08, 0.14)[kind], len(mixed)))
        spectra.append(mixed * np.exp(tint + random.normal(0, (0.2, 0.25, 0.1, 0.5)[kind])))
        box = random.uniform(0, side, 2), size * random.uniform(0.5, 2, 2), random.uniform(0, 90)
        corners = cv2.boxPoints((tuple(box[0]), tuple(box[1]), box[2])).astype(np.int32)
        cv2.fillConvexPoly(plots, corners, (len(spectra) - 1,))
        cv2.fillConvexPoly(heights, corners, (int(kind in (0, 3) and size < 25),))

    def texture() -> Floats:
        white = random.standard_normal((side, side), np.float32)
        scales = [sigma * cv2.GaussianBlur(white, (0, 0), sigma) for sigma in (1, 3, 8)]
        return np.array(scales, np.float32).sum(axis=0)[..., None]

    light = np.array(spectra, np.float32)[plots]
    greenness = (light[..., 6:7] > 2 * light[..., 4:5]) * (_LEAF - _SOIL).astype(np.float32)
    light += random.uniform(0.02, 0.2) * texture() * greenness
    light *= np.exp(random.uniform(0.05, 0.3) * texture())
    light[np.roll(heights, (3, 2), (0, 1)) > heights] *= random.uniform(0.2, 0.9)
    light = light.clip(0.002) + (random.uniform(0, 1) * _HAZE).astype(np.float32)
    return light.reshape(_SIDE, 2, _SIDE, 2, -1).mean(axis=(1, 3)).transpose(2, 0, 1)
