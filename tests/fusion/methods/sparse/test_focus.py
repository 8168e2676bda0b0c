"""The default of `multi-focus`, and its decision map."""

import cv2
import numpy as np
import pytest

import fusion
from support.images import defocused, photograph, psnr, read_image, texture


def shot(image, seed):
    noise = np.random.default_rng(seed).normal(0, 2, image.shape)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def default_and_sr(frames):
    return (fusion.fuse(frames, "multi-focus", method).astype(float) for method in (None, "sr"))


@pytest.mark.parametrize("frames", [2, 5])
def test_the_sharp_photograph_comes_back(frames):
    sharp = photograph()[150:350, 100:500]
    ours, patchwise = default_and_sr(defocused(sharp, frames))
    assert psnr(ours, sharp) > max(psnr(patchwise, sharp) + 1, 40)


def test_a_flat_area_has_no_speckle_when_the_light_flickers():
    frames = [shot(np.full((96, 96), level), seed=level) for level in (100, 112)]
    ours, patchwise = (cv2.blur(fused, (5, 5)).std() for fused in default_and_sr(frames))
    assert ours < 1 < patchwise / 2


@pytest.mark.parametrize(
    "spread", [np.ones(15), cv2.getGaussianKernel(25, 4)], ids=["hard", "soft"]
)
def test_a_blurred_highlight_leaves_far_less_halo_than_in_sr(spread):
    sharp = np.full((96, 160), 40.0)
    sharp[38:58, 20:140:20] = sharp[38:58, 21:140:20] = sharp[38:58, 22:140:20] = 250
    blurred = cv2.sepFilter2D(sharp, -1, *[spread / spread.sum()] * 2)
    frames = [shot(blurred, seed=0), shot(sharp, seed=1)]
    ours, patchwise = default_and_sr(frames)
    assert psnr(ours, frames[1]) > psnr(patchwise, frames[1]) + 6


def test_a_thin_sharp_object_survives_the_vote_of_its_surroundings():
    sharp, is_near = texture(96, 128), np.abs(np.arange(128) - 64) < 7
    blurred = cv2.GaussianBlur(sharp, (0, 0), 3)
    frames = [np.where(is_near, sharp, blurred), np.where(is_near, blurred, sharp)]
    assert psnr(fusion.fuse(frames, "multi-focus")[:, 61:68], sharp[:, 61:68]) > 30


@pytest.mark.parametrize(
    ("pattern", "marks", "count", "least"),
    [
        ("lytro/*-A.jpg", ("-A", "-B"), 20, 0.7618),  # q_g rewards the halos that are removed.
        ("multifocus-gray/*_1.tif", ("_1.", "_2."), 8, 0.728),
    ],
    ids=["lytro", "grey"],
)
def test_quality_on_real_pairs(shared, pattern, marks, count, least):
    scores = []
    for path in (shared / "data").glob(pattern):
        frames = [read_image(path), read_image(path.with_name(path.name.replace(*marks)))]
        scores.append(fusion.score(frames, fusion.fuse(frames, "multi-focus"), ["q_g"])["q_g"])
    assert len(scores) == count
    assert np.mean(scores) >= least
