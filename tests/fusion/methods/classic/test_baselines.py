import cv2
import numpy as np
import pytest
from PIL import Image

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.methods.classic import filters
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE
from support.images import photograph, texture

pytestmark = pytest.mark.filterwarnings("error")

BASELINES = ("ifevip", "hmsd", "hmsd-gf")


@pytest.fixture
def grey():
    return cv2.cvtColor(photograph(), cv2.COLOR_RGB2GRAY)[150:270, 100:260]


def test_the_bilateral_grid_is_close_to_the_exact_filter(grey):
    plane = grey / np.float32(255)
    exact = cv2.bilateralFilter(plane, 25, 0.05, 4)

    error = filters.bilateral(plane, 4, range_sigma=0.05) - exact

    assert np.abs(error).mean() < 0.2 * np.abs(plane - exact).mean()


def test_the_guided_filter_smooths_noise_and_spares_a_step():
    step = np.tile(np.repeat(np.float32([0.2, 0.8]), 30), (40, 1))
    noise = np.random.default_rng(0).normal(0, 0.01, step.shape).astype(np.float32)

    error = filters.self_guided(step + noise, radius=4, epsilon=0.05**2) - step

    assert error.std() < noise.std() / 2
    assert np.abs(error).max() < 0.04


@pytest.mark.parametrize(("method", "gain"), [("hmsd", 1), ("hmsd-gf", 275 / 255)])
def test_the_hybrid_levels_add_up_to_the_image(grey, method, gain):
    fused = fusion.fuse([grey, grey], method=method)

    assert np.abs(fused - np.minimum(grey * float(gain), 255)).max() < 0.51


@pytest.mark.parametrize("method", BASELINES)
def test_a_warm_body_stands_out_and_the_rest_keeps_the_visible_detail(grey, method):
    visible, infrared = grey // 2 + 40, np.full_like(grey, 30)
    body, far = np.s_[50:70, 30:42], np.s_[:, 100:]
    infrared[body] = 250

    fused = fusion.fuse([infrared, visible], method=method)

    assert fused[body].mean() > visible[body].mean() + 80
    assert np.corrcoef(fused[far].ravel(), visible[far].ravel())[0, 1] > 0.98


def test_ifevip_never_darkens_and_lowers_its_gain_before_highlights_burn():
    infrared, visible = texture(seed=1), texture(seed=2)

    fused = fusion.fuse([infrared, visible], method="ifevip")

    assert (fused >= visible).all()
    assert np.abs(fused - visible)[infrared > visible].mean() > 20
    scene = prepare_scene(INFRARED_VISIBLE, [infrared, visible])
    assert create_method("ifevip", INFRARED_VISIBLE, {}).survey(scene).gain < 0.8


@pytest.mark.parametrize("method", BASELINES)
@pytest.mark.parametrize("shape", [(24, 1100), (1100, 24)], ids=str)
def test_tiles_match_a_scene_that_is_longer_than_their_halos(method, shape):
    swell = np.cos(np.indices(shape).sum(axis=0) / 70) * 0.4 + 0.6
    sources = [(texture(*shape, seed=1) * swell).astype(np.uint8), texture(*shape, seed=2)]
    scene = prepare_scene(INFRARED_VISIBLE, sources)
    chosen = create_method(method, INFRARED_VISIBLE, {})

    whole, tiled = (fuse_scene(scene, chosen, side).astype(int) for side in (2000, 250))

    assert np.abs(whole - tiled).max() <= 1


# `hmsd` is slow, and shares all but its filters with `hmsd-gf`. benchmarks.paper_tables checks it.
@pytest.mark.parametrize(
    ("method", "printed"),
    [
        ("ifevip", {"en": 6.8462, "mg": 4.0711, "psnr": 13.6033, "sd": 38.9830}),
        ("hmsd-gf", {"en": 7.1526, "mg": 4.9077, "psnr": 15.2930, "sd": 44.0640}),
    ],
)
def test_means_on_tno_are_those_that_the_aaf_paper_prints(shared, method, printed):
    rows = []
    for infrared in (shared / "data/tno-test").glob("IR*"):
        paths = infrared, infrared.with_name(infrared.name.replace("IR", "VIS"))
        sources = [np.asarray(Image.open(path)) for path in paths]
        rows.append(fusion.score(sources, fusion.fuse(sources, method=method), printed))

    means = {name: np.mean([row[name] for row in rows]) for name in printed}
    assert means == pytest.approx(printed, rel=0.02)
