import numpy as np
import pytest

from fusion.quality.metrics import GREY_METRICS, measure

pytestmark = pytest.mark.filterwarnings("error")


def diamond(shape):
    rows, cols = np.indices(shape)
    return abs(rows / shape[0] - 0.5) + abs(cols / shape[1] - 0.5) < 0.5


def test_invalid_pixels_never_affect_a_score(make_scene):
    sources, fused = make_scene(200, 400)
    sources[1][80:120, 180:220] = 255  # Glare.
    sources[0][90:120, 250:262] = 255  # A warm body.
    rng = np.random.default_rng(0)
    valid = diamond(fused.shape)
    valid[127:129, 255] = valid[60, 150] = False
    *other_sources, other_fused = (
        np.where(valid, plane, rng.integers(0, 256, plane.shape, np.uint8))
        for plane in (*sources, fused)
    )

    scores = measure(sources, fused, "all", valid)

    assert None not in scores.values()
    assert measure(other_sources, other_fused, "all", valid) == scores


def test_a_scene_in_a_collar_scores_exactly_as_its_interior(make_scene):
    sources, fused = make_scene()
    interior = np.s_[7:-12, 21:-3]
    valid = np.zeros(fused.shape, bool)
    valid[interior] = True

    assert measure(sources, fused, "all", valid) == measure(
        [source[interior] for source in sources], fused[interior], "all"
    )


def test_a_collar_that_cannot_be_cut_off_scores_close_to_the_interior(make_scene):
    sources, fused = make_scene(400, 500)
    interior = np.s_[16:-16, 16:-16]
    valid = np.zeros(fused.shape, bool)
    valid[interior] = valid[0, 0] = valid[-1, -1] = True

    scores = measure(sources, fused, "all", valid)
    expected = measure([source[interior] for source in sources], fused[interior], "all")

    # These see the image's border, as zeros, a mirror or the opposite side, and a gap has none.
    for name in ("q_g", "n_abf", "q_e", "q_p", "q_cb"):
        assert scores.pop(name) == pytest.approx(expected.pop(name), rel=0.05), name
    del scores["q_cv"], expected["q_cv"]  # Nearly all of its weight lies on the zero border.
    for name in ("warm_lost", "validation_score"):  # They leave out the bodies beside a gap.
        del scores[name], expected[name]
    assert scores == pytest.approx(expected, rel=1e-3)


def test_scattered_holes_do_not_bias_the_detail_metrics():
    ramp = np.indices((100, 120)).sum(axis=0).astype(np.uint8)
    valid = np.random.default_rng(0).random(ramp.shape) < 0.5

    assert measure([ramp], ramp, "sf,mg,sf_uint8", valid) == pytest.approx(
        measure([ramp], ramp, "sf,mg,sf_uint8")
    )


def test_the_rim_of_a_hole_is_not_an_edge():
    source, fused = np.zeros((2, 30, 30), np.uint8)
    source[5:25, 5:25] = 200
    fused[10:20, 10:20] = 200
    valid = np.ones(source.shape, bool)
    valid[14:16, 14:16] = False

    assert measure([source], fused, "q_g", valid) == pytest.approx(measure([source], fused, "q_g"))


def test_window_metrics_are_none_when_no_window_is_wholly_valid(make_scene):
    sources, fused = make_scene()
    valid = np.indices(fused.shape).sum(axis=0) % 2 == 0

    scores = measure(sources, fused, "all", valid)

    undefined = " ".join(name for name, score in scores.items() if score is None)
    assert undefined == (
        "mg viff q_g glare_detail warm_lost validation_score n_abf ssim q_s q_w q_e q_y vifp"
    )


def test_a_fully_masked_scene_has_no_scores(make_scene):
    sources, fused = make_scene()

    assert measure(sources, fused, "all", np.zeros(fused.shape, bool)) == dict.fromkeys(
        GREY_METRICS
    )
