import cv2
import numpy as np
import pytest

from fusion.engine.video.changes import changed, shrunk


@pytest.mark.parametrize("reduction", [1, 2, 4])
def test_a_change_is_enlarged_as_opencv_would_and_added_within_the_levels(reduction):
    random = np.random.default_rng(0)
    plane = random.integers(0, 256, (40, 72), np.uint8)
    down, across = np.indices(np.floor_divide(plane.shape, reduction)) * reduction
    change = (200 * np.sin(down / 20) * np.cos(across / 20)).astype(np.float32)
    exact = (plane + cv2.resize(change, plane.shape[::-1])).clip(0, 255)
    inner = np.s_[reduction:-reduction, reduction:-reduction]
    assert np.abs(changed(plane, change) - exact)[inner].max() <= (1.5 if reduction > 2 else 0.501)


@pytest.mark.parametrize("shape", [(40, 72), (20, 36), (10, 18), (7, 13)])
def test_shrinking_keeps_a_slope_in_its_place(shape):
    def slope(rows, cols):
        down, across = np.indices((rows, cols)) + 0.5
        return 100 * down / rows + 140 * across / cols

    assert np.abs(shrunk(slope(40, 72).round().astype(np.uint8), shape) - slope(*shape)).max() < 1.5
