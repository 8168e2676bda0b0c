"""Alignment that does no harm, and dust that does not move with the scene."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import Preparation, prepare_scene
from fusion.scene.registration.geometry import about_centre, distance, for_opencv, translation
from fusion.scene.registration.same_sensor import find_motion
from fusion.scene.survey import Survey, decode_survey, encode_survey
from fusion.sources.resampling import Affine
from fusion.tasks import MULTI_FOCUS
from support.images import photograph, psnr, texture

SHAPE = (160, 224)
DUST = [(30, 28), (190, 40), (60, 130), (120, 75)]


def picture(index=1):
    grey = cv2.cvtColor(photograph(index), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, SHAPE[::-1], interpolation=cv2.INTER_AREA) * np.float32(0.7) + 60


def shot(sigma, matrix=None, dust=(), seed=0, index=1):
    frame = cv2.GaussianBlur(picture(index), (0, 0), sigma + 0.01)
    if matrix is not None:
        frame = cv2.warpAffine(
            frame, matrix[:2], SHAPE[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
    for place in dust:
        cv2.circle(frame, place, 2, 5, -1)
    return (
        np.rint(frame + np.random.default_rng(seed).normal(0, 1, SHAPE))
        .clip(0, 255)
        .astype(np.uint8)
    )


def registered(frames, kind="affine"):
    return prepare_scene(MULTI_FOCUS, frames, Preparation(register=kind))


@pytest.mark.filterwarnings("error::fusion.FusionWarning")
@pytest.mark.parametrize("index", [0, 1])
def test_frames_that_are_aligned_already_stay_where_they_are(index):
    sigmas = [10, 6, 3, 1.5, 0, 0.7, 1.5, 3, 6, 10]
    frames = [shot(sigma, dust=DUST, seed=n, index=index) for n, sigma in enumerate(sigmas)]
    assert_array_equal(
        fusion.fuse(frames, "multi-focus", register="affine"), fusion.fuse(frames, "multi-focus")
    )


def test_a_small_motion_is_told_from_a_large_blur():
    truth = translation(0.6, -0.4) @ about_centre(SHAPE, 1.004)
    planes = shot(3) / np.float32(255), shot(5, truth, seed=1) / np.float32(255)
    found = find_motion(*planes, np.ones(SHAPE, bool), "affine")
    assert found.is_sure
    assert distance(found.matrix, truth, SHAPE) < 0.2


@pytest.fixture(scope="module")
def drifting():
    """The scene moves 3 pixels a frame, under dust and a hot pixel that do not."""
    moves = [translation(3 * n, n) for n in range(6)]
    frames = [shot(abs(n - 2) * 1.5, move, DUST, seed=n) for n, move in enumerate(moves)]
    for frame in frames:
        frame[140, 200] = 255
    return registered(frames, "shift"), moves


def test_dust_does_not_hold_the_alignment_back(drifting):
    scene, moves = drifting
    for found, move in zip(scene.calibration.transforms, moves, strict=True):
        assert distance(found.matrix, move, SHAPE) < 0.3


def test_dust_and_hot_pixels_leave_no_trails(drifting):
    fused = fuse_scene(drifting[0], create_method("focus-sr", MULTI_FOCUS, {}))[..., 0]
    for x, y in [*DUST[:3], (200, 140)]:
        trail = np.s_[y - 9 : y + 4, x - 19 : x + 4]
        assert np.abs(fused[trail] - picture()[trail]).max() < 20


def test_a_camera_stores_its_dust(drifting):
    calibration = drifting[0].calibration
    assert len(calibration.specks) >= 4
    stored = encode_survey(Survey(calibration, None))[1]
    assert decode_survey(stored, "camera", None).calibration == calibration


def test_stars_that_move_with_the_scene_are_not_dust():
    sky = np.zeros(SHAPE, np.float32)
    sky[tuple(np.random.default_rng(0).integers(10, 150, (2, 60)))] = 900
    sky = cv2.GaussianBlur(sky, (0, 0), 1).clip(0, 255).astype(np.uint8)
    for step in (0, 4):
        scene = registered([np.roll(sky, step * n, axis=1) for n in range(5)], "shift")
        assert not scene.calibration.specks
        assert scene.calibration.transforms[-1].c == pytest.approx(4 * step, abs=0.1)


def test_a_stranger_does_not_break_the_chain():
    frames = [shot(abs(n - 3), translation(4 * n, 0), seed=n) for n in range(5)]
    frames[2] = texture(*SHAPE)
    scene = registered(frames, "shift")
    fused = fuse_scene(scene, create_method("focus-sr", MULTI_FOCUS, {}))[..., 0]
    assert scene.calibration.transforms[4].c == pytest.approx(16, abs=0.3)
    assert psnr(fused[:, :200], picture()[:, :200]) > 38
    assert [warning.count("frame 3") for warning in scene.warnings] == [1, 1]


def bracket(shifts):
    frames = (shot(0, translation(*shift), seed=n) for n, shift in enumerate(shifts))
    return [
        np.uint8((frame * gain).clip(0, 255))
        for frame, gain in zip(frames, (0.45, 1, 2), strict=True)
    ]


def test_a_hand_held_bracket_comes_out_as_from_a_tripod():
    tripod = fusion.fuse(bracket([(0, 0)] * 3), "multi-exposure", register="auto")
    assert_array_equal(tripod, fusion.fuse(bracket([(0, 0)] * 3), "multi-exposure"))
    by_hand = bracket([(0, 0), (3, 0), (3, 3)])
    aligned, doubled = (
        psnr(fusion.fuse(by_hand, "multi-exposure", register=how)[8:-8, 8:-8], tripod[8:-8, 8:-8])
        for how in ("auto", "none")
    )
    assert aligned > max(doubled + 8, 30)


def test_motions_too_slight_to_matter_between_neighbours_add_up():
    moves = [about_centre(SHAPE, 1 + 0.005 * n) for n in range(6)]
    frames = [shot(1, move, seed=n, index=0) for n, move in enumerate(moves)]
    assert set(registered(frames[:2], "auto").calibration.transforms) == {Affine()}
    last = registered(frames, "auto").calibration.transforms[-1]
    assert distance(for_opencv(last), moves[-1], SHAPE) < 0.3
