"""What `local-regression` and `sparse-pansharpen` do that one gain for the scene cannot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fusion.methods.pansharpen.local_regression import LocalRegression
from fusion.methods.pansharpen.patch_codes import Ridge, code_patches
from fusion.methods.pansharpen.sparse import SparsePansharpen
from support.landscapes import ONE_COUNT, enlarged, footprints, landscape, observe, rms, sharpen

LOCAL_METHODS = [LocalRegression, SparsePansharpen]


@pytest.mark.parametrize("method", LOCAL_METHODS)
def test_a_band_may_follow_the_pan_here_and_oppose_it_there(method):
    pan = landscape(160, 160, bands=1)
    turning = np.where(np.arange(160) < 80, pan, 2 * pan.mean() - pan)
    truth = np.concatenate([pan, turning])
    scene = observe(truth, sharp=pan)
    local, scene_wide = sharpen(method, scene), sharpen(method, scene, shrinkage=1e6)
    assert rms(local - truth) < 0.7 * rms(scene_wide - truth)


@pytest.mark.parametrize("method", LOCAL_METHODS)
def test_the_result_reduces_to_the_bands_that_it_came_from(method):
    truth = landscape(128, 128, bands=5)
    scene = observe(truth[1:], blur=0, sharp=truth[:1])
    averages = footprints(128, 4, 0)
    reduced = averages @ sharpen(method, scene) @ averages.T
    assert rms(reduced - scene.coarse.bands) < 0.01 * scene.coarse.bands.std()


@pytest.mark.parametrize("method", LOCAL_METHODS)
def test_a_pan_of_pure_noise_does_little_harm(method):
    truth = landscape(160, 160)
    noise = np.random.default_rng(0).random((1, 160, 160), np.float32)
    scene = observe(truth, sharp=noise)
    assert rms(sharpen(method, scene) - truth) < 1.5 * rms(enlarged(scene) - truth)


def test_sparse_codes_follow_bands_that_lie_slightly_off_the_pan():
    truth = landscape(128, 128)
    scene = observe(truth, sharp=np.roll(truth.mean(axis=0, keepdims=True), 1, axis=2))
    sparse, regressed = (sharpen(method, scene, calibrate=False) for method in LOCAL_METHODS[::-1])
    assert rms(sparse - truth) < 0.92 * rms(regressed - truth)


def test_the_halo_grows_with_the_neighbourhood():
    scene = observe(landscape(200, 200), ratio=2, sharp=landscape(200, 200, bands=1))
    tiled, whole = (sharpen(LocalRegression, scene, tile, neighbourhood=8) for tile in (64, 200))
    assert_allclose(tiled, whole, rtol=0, atol=ONE_COUNT / 10)


def code_of(signal, atoms, ridge, max_atoms):
    everywhere = np.arange(len(signal))[None]
    taper = np.ones(len(signal))
    codes = code_patches(signal[None], atoms, ridge, everywhere, everywhere, taper, max_atoms)
    return np.bincount(codes.atoms.ravel(), codes.coefficients.ravel(), len(atoms))


def test_a_planted_code_comes_back():
    atoms = np.random.default_rng(0).normal(size=(12, 9, 9)).astype(np.float32)
    planted = np.zeros(12, np.float32)
    planted[[2, 7, 11]] = 1.5, -0.8, 0.3
    signal = np.tensordot(planted, atoms, 1)
    assert_allclose(code_of(signal, atoms, Ridge(np.full(12, 1e-9), 0.0), 3), planted, atol=1e-5)


def test_a_code_that_may_use_every_atom_is_the_ridge_regression():
    signal, *atoms = planes = np.random.default_rng(1).normal(size=(6, 9, 9)).astype(np.float32)
    rows, ridge = planes[1:].reshape(5, -1), Ridge(np.arange(1.0, 6.0), 0.5)
    gram = rows @ rows.T
    expected = np.linalg.solve(
        gram + np.diag(ridge.fixed + 0.5 * gram.diagonal()), rows @ signal.ravel()
    )
    assert_allclose(code_of(signal, np.array(atoms), ridge, 16), expected, atol=1e-5)
