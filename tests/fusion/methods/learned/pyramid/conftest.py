import cv2
import numpy as np
import pytest

from support.images import photograph


@pytest.fixture
def figure():
    """A standing person, as a mask of 240x320."""
    mask = np.zeros((240, 320), np.uint8)
    cv2.circle(mask, (160, 96), 7, 1, -1)
    cv2.rectangle(mask, (149, 104), (171, 136), 1, -1)
    mask[136:166, 150:158] = mask[136:166, 163:171] = 1
    return mask.astype(bool)


@pytest.fixture
def park():
    """By day, under a bright sky."""
    return cv2.resize(photograph(0), (320, 240), interpolation=cv2.INTER_AREA)


@pytest.fixture
def heat(figure, park):
    """The park's infrared: a cold sky, mild ground and a warm person."""
    ground = 100 - 0.3 * cv2.GaussianBlur(park.mean(2), (0, 0), 3)
    return cv2.GaussianBlur(np.where(figure, 210, ground), (0, 0), 0.8).astype(np.uint8)
