import colorsys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusion
from support.images import defocused, photograph, psnr, texture


@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 0, 255), (200, 120, 20), (10, 90, 60)])
def test_the_visible_hue_survives_white_hot_infrared(colour):
    visible = np.full((16, 16, 3), colour, np.uint8)
    fused = fusion.fuse([np.full((16, 16), 255, np.uint8), visible], method="sr")[8, 8]
    hue, saturation, _ = colorsys.rgb_to_hsv(*fused / 255)
    assert hue == pytest.approx(colorsys.rgb_to_hsv(*colour)[0], abs=0.01)
    assert saturation > 0.1
    assert (fused >= colour).all()


def test_infrared_in_three_equal_channels_is_grey_infrared():
    infrared, visible = texture(), texture(seed=1, bands=3)
    assert_array_equal(
        fusion.fuse([np.dstack([infrared] * 3), visible]), fusion.fuse([infrared, visible])
    )


@pytest.mark.parametrize("task", ["infrared-visible", "multi-focus"])
@pytest.mark.parametrize("factor", [np.uint16(257), np.float32(1 / 255), 1.0])
def test_8_bit_data_gives_the_same_picture_however_it_is_stored(task, factor):
    dim = [texture(seed=seed, bands=3) // 8 for seed in range(2)]
    deep = [image * factor for image in dim]
    fused = fusion.fuse(deep, task, "sr")
    assert fused.dtype == deep[0].dtype
    assert np.abs(fused / factor - fusion.fuse(dim, task, "sr")).max() <= 1
    assert fusion.score(deep, deep[0]) == fusion.score(dim, dim[0])


def test_identical_16_bit_frames_come_back_within_one_count():
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    assert np.abs(fusion.fuse([ramp, ramp], "multi-focus").astype(int) - ramp).max() <= 1


def test_thermal_counts_get_full_contrast():
    counts = np.tile(np.linspace(7000, 8020, 300).astype(np.uint16), (40, 1))
    fused = fusion.fuse([counts, np.zeros_like(counts, np.uint8)], method="maximum")
    assert (fused.min(), fused.max()) == (0, 255)
    assert len(np.unique(fused)) > 200


def test_a_thermal_frame_of_nothing_but_noise_stays_flat():
    counts = np.random.default_rng(0).normal(7000, 5, (64, 80)).astype(np.uint16)
    assert fusion.fuse([counts, np.zeros((64, 80), np.uint8)], method="maximum").std() < 3


def test_a_given_range_is_used_and_clips_the_infrared():
    sources = [np.array([[6000, 7200, 9000]], np.uint16), np.zeros((1, 3), np.uint8)]
    fused = fusion.fuse(sources, method="maximum", ranges={"infrared": (7000, 8000)})
    assert fused.tolist() == [[0, 51, 255]]


def test_colour_comes_from_the_sharp_frame():
    sharp = photograph(1)
    fused = fusion.fuse(defocused(sharp), "multi-focus")
    chroma = [cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)[..., 1:] for image in (fused, sharp)]
    assert psnr(*chroma) > 42


def test_a_smaller_infrared_frame_that_matches_nowhere_is_enlarged_with_a_warning():
    with pytest.warns(fusion.FusionWarning, match="infrared to visible is unsure"):
        assert fusion.fuse([texture(48, 64), texture(192, 256, bands=3)]).shape == (192, 256, 3)


def test_nan_stays_where_it_is():
    infrared, visible = (texture(seed=seed) / np.float32(255) for seed in range(2))
    infrared[5:9, 5:9] = visible[30:33, 40:50] = np.nan
    fused = fusion.fuse([infrared, visible])
    assert_array_equal(np.isnan(fused), np.isnan(visible))
    assert_allclose(fused[5:9, 5:9], visible[5:9, 5:9])


@pytest.mark.parametrize(
    ("sources", "task", "cause"),
    [
        ([texture()], "infrared-visible", "takes infrared and visible"),
        ([texture()], "multi-focus", "two or more frames"),
        ([texture(40, 80), texture(40, 40)], "pansharpen", "40x40 and pan is 80x40"),
        ([texture(40, 40), texture(80, 80)], "multi-focus", "frame 2 is 80x80"),
        ([np.zeros(5), np.zeros(5)], "multi-focus", "shape"),
        ([np.zeros((0, 5)), np.zeros((0, 5))], "multi-focus", "shape"),
        ([np.zeros((5, 5), complex), texture()], "infrared-visible", "complex"),
    ],
)
def test_unsuitable_sources_are_refused(sources, task, cause):
    with pytest.raises(fusion.InputError, match=cause):
        fusion.fuse(sources, task)
