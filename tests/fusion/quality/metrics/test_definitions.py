"""Each metric against its formula, written out plainly, and against answers known in advance."""

import math

import numpy as np
import pytest

from fusion.quality.metrics import GREY_METRICS, measure
from support.formulas import FORMULAS, chen_blum, chen_varshney, hot_target, sobel

IN_FLOAT32 = {"q_g": 1e-6, "n_abf": 1e-5, "q_p": 1e-4}


# The smallest size for viff, and a little more than one tile each way.
@pytest.mark.parametrize("shape", [(41, 42), (129, 257), (150, 277)], ids=str)
@pytest.mark.parametrize(
    "name", sorted(set(GREY_METRICS) - {"glare_detail", "warm_lost", "validation_score"})
)
def test_metric_follows_its_formula(make_scene, name, shape):
    sources, fused = make_scene(*shape)
    expected = FORMULAS[name](*(plane.astype(float) for plane in (*sources, fused)))

    score = measure(sources, fused, name)[name]

    assert score == pytest.approx(expected, rel=IN_FLOAT32.get(name, 1e-8))


def test_fidelity_does_not_depend_on_where_its_strips_end(make_scene, monkeypatch):
    sources, fused = make_scene(290, 531)
    expected = measure(sources, fused, "viff,vifp")
    monkeypatch.setattr("fusion.quality.metrics.fidelity._STRIP_ROWS", 24)

    assert measure(sources, fused, "viff,vifp") == pytest.approx(expected, rel=1e-9)


def test_fidelity_survives_the_highest_possible_contrast():
    board = (np.indices((60, 300)).sum(axis=0) % 2 * 255).astype(np.uint8)

    assert measure([board, board], board, "viff,vifp") == pytest.approx({"viff": 1, "vifp": 2})


def test_a_perfect_copy_gets_the_known_scores(make_scene):
    _, image = make_scene()

    scores = measure([image, image], image, "all")

    assert scores["psnr"] == math.inf
    assert scores["mi"] == pytest.approx(2 * scores["en"])
    assert scores["viff"] == pytest.approx(1)
    assert scores["q_g"] == pytest.approx(0.9748, abs=1e-4)
    assert scores["scd"] == scores["n_abf"] == scores["q_cv"] == 0
    for name in ("ssim", "q_s", "q_w", "q_e", "q_y", "q_cb"):
        assert scores[name] == pytest.approx(1), name


def test_a_ramp_through_all_levels_gets_the_known_scores():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (5, 1))

    assert measure([ramp], ramp, "en,sd,sf,sf_uint8") == pytest.approx(
        {"en": 8, "sd": math.sqrt((256**2 - 1) / 12), "sf": math.sqrt(255 / 256), "sf_uint8": 1}
    )
    assert measure([ramp], ramp[:, ::-1], "sf_uint8") == {"sf_uint8": 0}


def test_the_sum_of_the_sources_has_the_highest_scd(make_scene):
    a, b = (source // 2 for source in make_scene()[0])

    assert measure([a, b], a + b, "scd")["scd"] == pytest.approx(2)


def test_counts_stay_exact_past_the_precision_of_float32():
    image = np.zeros((4098, 4097), np.uint8)
    image[0, 0] = 255

    expected = 255 * math.sqrt(image.size - 1) / image.size
    assert measure([image], image, "sd")["sd"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("hot_pixels", "visible_level", "expected"), [(20, 150, 0.75), (19, 150, None), (20, 151, None)]
)
def test_hot_targets_need_twenty_pixels_fifty_levels_above_the_visible(
    hot_pixels, visible_level, expected
):
    infrared = np.zeros((30, 30), np.uint8)
    infrared[0, :hot_pixels] = 200
    visible, fused = np.full_like(infrared, visible_level), np.full_like(infrared, 150)

    assert measure([infrared, visible], fused, "hot_target") == {"hot_target": expected}


@pytest.mark.parametrize("hot_pixels", [40, 41])
def test_only_the_hottest_hundredth_counts_as_a_target(hot_pixels):
    infrared = np.full((1, 4001), 100, np.uint8)
    infrared[0, :hot_pixels] = 200
    planes = infrared, np.zeros_like(infrared), np.full_like(infrared, 100)

    score = measure(planes[:2], planes[2], "hot_target")["hot_target"]

    assert score == pytest.approx(hot_target(*(plane.astype(float) for plane in planes)))


def test_sums_and_means_extend_to_three_sources_and_other_metrics_are_none(make_scene):
    sources, fused = make_scene(sources=3)
    singly = [measure([source], fused, "all") for source in sources]
    edge_weights = [sobel(source.astype(float))[0].sum() for source in sources]
    planes = [plane.astype(float) for plane in (*sources, fused)]

    def each(name):
        return np.array([scores[name] for scores in singly])

    scores = measure(sources, fused, "all")

    assert 0 < scores.pop("n_abf") < each("n_abf").min()
    assert scores == pytest.approx(
        {name: each(name)[0] for name in ("en", "sd", "sf", "mg", "sf_uint8")}
        | {name: each(name).mean() for name in ("psnr", "ssim")}
        | {name: each(name).sum() for name in ("mi", "q_mi", "vifp")}
        | {
            "psnr_pooled": -10 * np.log10(np.mean(10 ** (-each("psnr") / 10))),
            "q_g": np.average(each("q_g"), weights=edge_weights),
            "q_cb": chen_blum(*planes),
            "q_cv": chen_varshney(*planes),
        }
        | dict.fromkeys(("viff", "scd", "hot_target", "q_s", "q_w", "q_e", "q_y", "q_p"))
        | dict.fromkeys(("glare_detail", "warm_lost", "validation_score"))
    )
