import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fusion.scene.registration.edges import Edges, Pair
from fusion.scene.registration.finding import find_transform
from fusion.scene.registration.geometry import about_centre, distance, for_opencv, translation
from fusion.sources.resampling import Affine
from support.images import photograph, texture

SHAPE = (240, 320)
KINDS = ["shift", "affine"]


def scene(index=0):
    grey = cv2.cvtColor(photograph(index), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, SHAPE[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def moved(plane, matrix):
    size = plane.shape[::-1]
    return cv2.warpAffine(plane, matrix[:2], size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


def noise(seed, shape=SHAPE):
    return np.random.default_rng(seed).random(shape, np.float32)


def other_sensor(plane):
    """Softer, noisier, and with some edges inverted and some not."""
    return cv2.GaussianBlur(np.abs(2 * plane - 1), (0, 0), 1) + 0.03 * noise(0, plane.shape)


def find(fixed, moving, kind, valid=None):
    valid = np.ones(fixed.shape, bool) if valid is None else valid
    return find_transform([Pair(Edges(fixed, valid), Edges(moving, valid))], [Affine()], kind)


def assert_found(found, truth, within):
    assert found.is_sure is True
    assert distance(for_opencv(found.transform), truth, SHAPE) < within


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shift", [(5, -3), (0.4, 0.7), (-60.5, 41)])
def test_a_shift_is_found_under_inverted_contrast(kind, shift):
    truth = translation(*shift)
    assert_found(find(scene(), moved(1 - scene(), truth), kind), truth, within=0.1)


def test_a_shift_neither_scales_nor_turns():
    found = find(scene(), moved(other_sensor(scene()), translation(5, -3)), "shift")
    assert_found(found, translation(5, -3), within=0.5)
    assert_array_equal(found.transform.matrix[:2, :2], np.eye(2), strict=True)


@pytest.mark.parametrize(("scale", "degrees"), [(1.1, 4), (0.9, -7), (0.6, 0), (2.5, 1)])
def test_scale_and_rotation_are_found_across_sensors(scale, degrees):
    truth = translation(9, -6) @ about_centre(SHAPE, scale, degrees)
    found = find(scene(), moved(other_sensor(scene()), truth), "affine")
    assert_found(found, truth, within=max(scale, 1) ** 2 / 2)


def test_a_frame_stretched_to_another_aspect_is_found():
    truth = np.diag([1, 16 / 15, 1])
    assert_found(find(scene(), moved(other_sensor(scene()), truth), "affine"), truth, within=0.5)


def test_frames_focused_on_different_halves_align_to_a_fraction_of_a_pixel():
    sharp, blurred = scene(), cv2.GaussianBlur(scene(), (0, 0), 2)
    is_left = np.arange(SHAPE[1]) < SHAPE[1] // 2
    near, far = np.where(is_left, sharp, blurred), np.where(is_left, blurred, sharp)
    truth = about_centre(SHAPE, 1.01)
    assert_found(find(near, moved(far, truth), "affine"), truth, within=0.2)


def test_a_dark_frame_aligns_with_a_burnt_out_one():
    truth = translation(2.5, 1.5) @ about_centre(SHAPE, degrees=0.5)
    dark, burnt = np.round(scene() * 40) / 255, np.minimum(2.5 * moved(scene(), truth), 1)
    assert_found(find(dark, burnt, "affine"), truth, within=0.3)


def test_invalid_pixels_have_no_say():
    valid = noise(1) > 0.02
    valid[:, :170] = False
    fixed, moving = scene(), moved(scene(), translation(5, -3))
    fixed[~valid] = moving[~valid] = noise(2)[~valid]
    fixed[0, 0] = np.nan
    assert_found(find(fixed, moving, "shift", valid), translation(5, -3), within=0.1)


@pytest.mark.parametrize("scale", [1.04, 1.3])
def test_a_shift_is_not_sure_when_more_than_a_shift_is_needed(scale):
    found = find(scene(), moved(scene(), about_centre(SHAPE, scale)), "shift")
    assert not (found and found.is_sure)


def hopeless_pairs():
    rows, cols = np.indices(SHAPE)
    flat, horizon = np.full(SHAPE, 0.5, np.float32), (rows > 100).astype(np.float32)
    chessboard = ((rows // 16 + cols // 16) % 2).astype(np.float32)
    return {
        "unrelated": (scene(0), scene(1)),
        "unrelated and small": [texture(48, 64, seed) / np.float32(255) for seed in (1, 2)],
        "noise": (noise(1), noise(2)),
        "flat": (flat, flat),
        "one flat": (scene(), flat),
        "one straight edge": (horizon, moved(horizon, translation(5, -3))),
        "repeating": (chessboard, moved(chessboard, translation(21, -3))),
        "one pixel": (noise(1, (1, 1)),) * 2,
        "a sliver": (noise(1, (7, 300)),) * 2,
    }


@pytest.mark.parametrize("kind", ["shift", "auto"])
@pytest.mark.parametrize("case", hopeless_pairs())
def test_without_one_clear_match_nothing_moves(kind, case):
    assert find(*hopeless_pairs()[case], kind) is None


@pytest.mark.parametrize("kind", KINDS)
def test_without_valid_pixels_nothing_is_sure(kind):
    assert not find(scene(), scene(), kind, np.zeros(SHAPE, bool))


def test_the_same_images_give_the_same_matrix():
    pair = scene(), moved(other_sensor(scene()), about_centre(SHAPE, 1.05, 2))
    assert find(*pair, "auto") == find(*pair, "auto")
