import cv2
import numpy as np
import pytest

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import prepare_scene
from fusion.tasks import MULTI_EXPOSURE
from support.images import photograph, psnr, texture

pytestmark = pytest.mark.filterwarnings("error")

SHADE, SUN = np.s_[:, :120], np.s_[:, -120:]


def fuse(frames):
    return fusion.fuse(frames, "multi-exposure")


def bracket(image, stops=(-4, 0, 4)):
    """Exposures of an image that is lit from 4 stops under, at the left, to 4 over."""
    light = np.clip(np.linspace(-8, 8, image.shape[1]), -4, 4)[:, None]
    return [
        np.minimum(image * 2 ** ((light + s) / 2.2), 255).round().astype(np.uint8) for s in stops
    ]


def chroma(image):
    return (image - image.mean(axis=2, keepdims=True)).ravel()


@pytest.fixture
def truth():
    return texture(200, 480, bands=3) // 2 + np.uint8([90, 60, 30])


@pytest.mark.parametrize("part", [SHADE, SUN], ids=["shade", "sun"])
def test_shade_and_sun_both_keep_their_detail_and_colour(truth, part):
    fused, expected = fuse(bracket(truth))[part], truth[part]

    ours, theirs = (cv2.Laplacian(image.mean(axis=2), cv2.CV_64F) for image in (fused, expected))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.97
    assert ours.std() == pytest.approx(theirs.std(), rel=0.15)
    assert np.corrcoef(chroma(fused), chroma(expected))[0, 1] > 0.98
    assert chroma(fused).std() == pytest.approx(chroma(expected).std(), rel=0.15)
    assert 70 < fused.mean() < 190


def test_black_and_white_frames_do_not_dull_a_good_one(truth):
    assert psnr(fuse([np.zeros_like(truth), truth, np.full_like(truth, 255)]), truth) > 40


def test_identical_frames_come_back_unchanged():
    assert np.abs(fuse([photograph()] * 2).astype(int) - photograph()).max() <= 1


def test_the_order_of_the_frames_does_not_matter(truth):
    frames = bracket(truth)

    assert np.abs(fuse(frames).astype(int) - fuse(frames[::-1])).max() <= 1


def test_a_bright_window_gets_no_halo_from_the_depth_of_a_tiles_pyramid():
    dark, bright = np.full((2, 256, 512), [[[10]], [[120]]], np.uint8)
    dark[:, 256:], bright[:, 256:] = 140, 255

    row = fuse([dark, bright])[128].astype(int)

    assert row[266] > row[246] + 60
    assert np.ptp(row[192:250]) < 30


def test_overshooting_highlights_keep_their_detail():
    detail = texture(128, 256) // 8
    dark, bright = detail // 4, detail + 150
    spot = np.s_[48:80, 100:150]
    dark[spot], bright[spot] = detail[spot] + 190, 255

    fused = fuse([dark, bright])

    assert np.mean(fused[spot] == 255) < 0.2
    assert np.corrcoef(fused[spot].ravel(), detail[spot].ravel())[0, 1] > 0.7


@pytest.mark.parametrize("side", [64, 101])
def test_tiles_match_a_scene_that_is_wider_than_their_halos(side):
    scene = prepare_scene(MULTI_EXPOSURE, bracket(photograph()[:251, :397]))
    method = create_method("exposure", MULTI_EXPOSURE, {})

    whole, tiled = fuse_scene(scene, method), fuse_scene(scene, method, side)

    assert np.abs(whole.astype(int) - tiled).max() <= 1


@pytest.mark.parametrize("reduction", [2, 3, 7])
def test_a_reduced_overview_gives_much_the_same_picture(monkeypatch, reduction):
    frames = bracket(photograph())
    expected = fuse(frames)
    monkeypatch.setattr(
        "fusion.scene.scene.SURVEY_PIXELS", frames[0][..., 0].size / reduction**2 + 1
    )

    assert 27 < psnr(fuse(frames), expected) < 70


@pytest.mark.parametrize("bands", [1, 4])
def test_floats_beyond_white_and_other_numbers_of_bands_stay_finite(bands):
    image = texture(bands=bands) / np.float32(255)

    fused = fusion.fuse([image - 0.5, image * 30], "multi-exposure", ranges={"frame": (0, 1)})

    assert fused.shape == image.shape
    assert np.isfinite(fused).all()
