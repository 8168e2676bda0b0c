from dataclasses import replace

import cv2
import numpy as np
import pytest

import fusion
from fusion.methods.pansharpen import indices, quality
from fusion.quality.metrics import SHARPENING_METRICS
from support.landscapes import landscape, observe

TRUTH = landscape(130, 150)
SCENE = observe(TRUTH, 4.016, (-1.5, -2.7), blur=0)


def scores(fused, scene):
    return quality.scores_of(quality.window_sums(fused, scene))


def test_ergas_and_sam_follow_their_formulas():
    sums = quality.added(
        indices.spectral_sums(*np.array(pair, float)[..., None])
        for pair in ([[2, 0], [2, 2]], [[4, 6], [4, 6]])
    )
    assert indices.ergas(sums, 4) == pytest.approx(25 * np.sqrt((0 / 3**2 + 2 / 4**2) / 2))
    assert indices.sam(sums) == pytest.approx(45 / 2)


def test_q_follows_its_formula():
    x, y = landscape(32, 32, bands=2).reshape(2, -1)
    [[xx, xy], [_, yy]], a, b = np.cov(x, y), x.mean(), y.mean()
    expected = 4 * xy * a * b / (xx + yy) / (a * a + b * b)
    assert indices.q_index(x[None, None], y[None, None]) == pytest.approx(expected, rel=1e-4)


def test_q2n_of_four_bands_is_that_of_hamiltons_quaternions():
    x, y = blocks = np.random.default_rng(0).normal(5, 1, (2, 4, 64)).astype(np.float32)
    y += x[::-1] - 4.5
    p, q = (blocks - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True) + 1
    m, n = (np.linalg.norm(each.mean(axis=1)) for each in (p, q))
    p, q = (each - each.mean(axis=1, keepdims=True) for each in (p, q))
    vector = q[0] * p[1:] - p[0] * q[1:] - np.cross(p[1:], q[1:], axis=0)
    covariance = np.linalg.norm([(p * q).sum(axis=0).mean(), *vector.mean(axis=1)])
    expected = 4 * covariance * m * n / (p.var(axis=1) + q.var(axis=1)).sum() / (m * m + n * n)
    assert indices.q2n(y[None], x[None]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("bands", [1, 3, 8, 13])
def test_q2n_of_equal_images_is_1(bands):
    blocks = np.random.default_rng(0).random((2, bands, 64), np.float32)
    assert indices.q2n(blocks, blocks) == pytest.approx(1, abs=1e-5)


def test_the_truth_is_consistent_and_footprints_that_touch_nodata_are_left_out():
    valid = np.random.default_rng(0).random(SCENE.valid.shape) > 0.02
    found = scores(np.where(valid, TRUTH, np.float32(100)), replace(SCENE, valid=valid))
    assert (found["ergas"], found["sam"], found["detail"]) == pytest.approx((0, 0, 1), abs=0.01)


def test_a_scene_without_a_valid_pixel_has_no_scores():
    assert set(scores(TRUTH, replace(SCENE, valid=~SCENE.valid)).values()) == {None}


def test_the_right_result_scores_better_than_any_failure():
    scene = observe(landscape(192, 192))
    pan, bands = scene.planes[0], np.moveaxis(scene.coarse.bands, 0, -1)

    def score(sharp, fused=None):
        fused = fusion.fuse([sharp, bands], "pansharpen") if fused is None else fused
        return fusion.score([sharp, bands], fused, SHARPENING_METRICS, task="pansharpen")

    right, blank = score(pan), score(np.full_like(pan, 0.4))
    assert right["detail"] > 0.98
    assert right["hqnr"] == (1 - right["d_lambda"]) * (1 - right["d_s"]) > 0.95
    assert (blank["detail"], blank["hqnr"]) == (pytest.approx(0, abs=0.01), None)
    assert score(np.roll(pan, 3, axis=1))["hqnr"] < 0.8
    assert score(np.roll(pan, 40, axis=1))["detail"] < 0.5
    blurred = score(pan, cv2.resize(bands, (192, 192), interpolation=cv2.INTER_CUBIC))
    assert blurred["detail"] < 0.5
    assert blurred["hqnr"] < 0.8


def test_a_large_scene_is_scored_on_the_same_squares_however_it_is_cut():
    shape, halves = (5000, 6000), [np.s_[0:2048, 0:6000], np.s_[2048:5000, 0:6000]]
    squares = list(quality.scored_squares(shape))
    assert squares == [square for half in halves for square in quality.scored_squares(shape, half)]
    assert len(squares) == 10 * 12 / 5
