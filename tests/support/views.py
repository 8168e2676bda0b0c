"""One photograph, as other sensors would see it."""

import cv2
import numpy as np

from support.images import photograph


def visible(index=0):
    return photograph(index)[80:400, 100:516]


def noisy(image, deviation=2, seed=0):
    noise = deviation * np.random.default_rng(seed).standard_normal(image.shape, np.float32)
    return np.clip(np.rint(image + noise), 0, 255).astype(np.uint8)


def thermal(index=0, seed=0):
    """With the same edges, softer, and some of them inverted."""
    grey = cv2.cvtColor(visible(index), cv2.COLOR_RGB2GRAY).astype(np.float32)
    return noisy(cv2.GaussianBlur(30 + 1.2 * np.abs(grey - 160), (0, 0), 1), seed=seed)


def counts(image, above=0):
    """As a 16-bit thermal camera gives it."""
    return 7000 + above + 4 * image.astype(np.uint16)


def moved(image, right=0, down=0, degrees=0):
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    matrix[:, 2] += right, down
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def pan_and_bands(image=None, ratio=4):
    sharp = 200 + 6 * (visible() if image is None else image).astype(np.uint16)
    bands = cv2.resize(sharp, None, fx=1 / ratio, fy=1 / ratio, interpolation=cv2.INTER_AREA)
    return sharp.mean(axis=2).astype(np.uint16), bands
