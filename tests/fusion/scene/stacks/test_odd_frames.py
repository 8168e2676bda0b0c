"""A frame that is unlike the others, and the glow of blurred ones."""

import cv2
import numpy as np
import pytest

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.scene.preparation import prepare_scene
from fusion.tasks import MULTI_FOCUS
from support.images import defocused, photograph, psnr, texture

pytestmark = pytest.mark.filterwarnings("error::fusion.FusionWarning")
DISTANCE = np.hypot(*np.indices((128, 128)) - 64)


def sharp():
    return cv2.resize(photograph(), (192, 128), interpolation=cv2.INTER_AREA)


def stack_with(odd):
    frames = defocused(sharp(), 4)
    return [*frames[:2], np.rint(odd).clip(0, 255).astype(np.uint8), *frames[2:]]


def blurred():
    return cv2.GaussianBlur(sharp(), (0, 0), 3)


def disc(sigmas, inside=255, outside=0):
    crisp = np.where(DISTANCE <= 22, inside, outside).astype(np.uint8)
    return [cv2.GaussianBlur(crisp, (0, 0), sigma) if sigma else crisp for sigma in sigmas]


@pytest.mark.parametrize("sigmas", [(6, 6, 0, 6, 6), (0, 2, 4, 6, 8), (12, 9, 6, 3, 0)])
@pytest.mark.parametrize("levels", [(255, 0), (10, 240)])
def test_a_disc_that_is_sharp_in_one_frame_has_no_halo(sigmas, levels):
    fused = fusion.fuse(disc(sigmas, *levels), "multi-focus").astype(int)
    assert np.abs(fused - levels[1])[DISTANCE >= 27].max() <= 5


def test_the_halo_stays_if_glow_is_not_to_be_removed():
    fused = fusion.fuse(disc((6, 6, 0, 6, 6)), "multi-focus", remove_glow=False)
    assert fused[DISTANCE >= 27].max() > 30


@pytest.mark.parametrize(
    ("gain", "offset"),
    [(1.3, 0), (0.6, 0), ((1.15, 1, 0.85), 0), (1, 25)],
    ids=["flash", "weak flash", "white balance", "stray light"],
)
def test_an_uneven_frame_is_levelled_and_does_no_harm(gain, offset):
    with pytest.warns(fusion.FusionWarning, match=r"levelled .*: frame 3$"):
        fused = fusion.fuse(stack_with(blurred() * np.array(gain) + offset), "multi-focus")
    even = fusion.fuse(stack_with(blurred()), "multi-focus")
    assert psnr(fused, sharp()) > min(psnr(even, sharp()) - 0.5, 48)


def test_a_bright_frame_that_burns_out_all_over_is_levelled():
    frames = defocused(texture(128, 128), 4)
    soft = cv2.GaussianBlur(texture(128, 128), (0, 0), 3)
    with pytest.warns(fusion.FusionWarning, match="frame 1$"):
        fused = fusion.fuse([(soft * 1.3).clip(0, 255).astype(np.uint8), *frames], "multi-focus")
    assert psnr(fused, fusion.fuse([soft, *frames], "multi-focus")) > 45


def test_of_two_frames_the_sharper_sets_the_level():
    with pytest.warns(fusion.FusionWarning, match="levelled to the brightness of frame 2"):
        fused = fusion.fuse([(blurred() * 0.7).astype(np.uint8), sharp()], "multi-focus")
    assert psnr(fused, sharp()) > 40


@pytest.mark.parametrize("kind", ["black", "white", "another scene"])
def test_a_frame_of_something_else_is_left_out(kind):
    other = cv2.resize(photograph(1), (192, 128))
    odd = {"black": other // 60, "white": other | 255, "another scene": other}[kind]
    with pytest.warns(fusion.FusionWarning, match=r"left out.*: frame 3$"):
        fused = fusion.fuse(stack_with(odd), "multi-focus")
    assert psnr(fused, fusion.fuse(defocused(sharp(), 4), "multi-focus")) > 45


def test_the_only_sharp_frame_is_no_stranger():
    fine = texture(96, 96)
    frames = [cv2.GaussianBlur(fine, (0, 0), sigma) for sigma in (8, 5, 3, 3, 5)]
    assert psnr(fusion.fuse([*frames[:3], fine, *frames[3:]], "multi-focus"), fine) > 40


def test_exposures_and_scores_see_the_frames_as_given():
    frames = [sharp() // 2, sharp() // 3, sharp() // 4]
    averaged = fusion.fuse(frames, "multi-exposure", "average")
    assert averaged.mean() == pytest.approx(np.mean(frames), abs=1)
    scores = (fusion.score(frames, averaged, task=task) for task in (None, "multi-exposure"))
    assert next(scores) == next(scores)


@pytest.mark.filterwarnings("ignore::fusion.FusionWarning")
def test_tiles_of_a_levelled_stack_match_the_whole():
    scene = prepare_scene(MULTI_FOCUS, stack_with(blurred() * 1.3))
    method = create_method("focus-sr", MULTI_FOCUS, {})
    assert np.abs(fuse_scene(scene, method, 70).astype(int) - fuse_scene(scene, method)).max() <= 1
