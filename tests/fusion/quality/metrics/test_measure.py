import math
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fusion
from fusion.errors import InputError, SettingsError
from fusion.quality.metrics import DEFAULT_METRICS, GREY_METRICS, METRICS, measure, select_metrics
from fusion.sources.source import survey_regions
from support.servers import CHECKOUT

SAMPLED = ("q_p", "q_cb", "q_cv", "warm_lost")

pytestmark = pytest.mark.filterwarnings("error")


OF_BANDS = ("ergas", "sam", "detail", "d_lambda", "d_s", "hqnr")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (None, ("en", "sd", "sf", "mg", "psnr", "viff", "mi", "q_g", "scd")),
        ("all", tuple(name for name in METRICS if name not in OF_BANDS)),
        ("none", ()),
        ([], ()),
        (" q_g , en,q_g,", ("q_g", "en")),
        ("default,hot_target", (*DEFAULT_METRICS, "hot_target")),
        (["sd", "none", "mi, en"], ("sd", "mi", "en")),
    ],
)
def test_selection_keeps_the_order_of_first_mention(names, expected):
    assert select_metrics(names) == expected


def test_a_mistyped_metric_is_refused_with_the_nearest_name():
    with pytest.raises(SettingsError, match="unknown metric 'pnsr': did you mean 'psnr'"):
        select_metrics("en,pnsr")


@given(st.data(), st.tuples(st.integers(0, 45), st.integers(0, 45)), st.booleans())
def test_any_planes_give_plain_floats_or_none(data, shape, masked):
    *sources, fused = data.draw(st.lists(arrays(np.uint8, shape), min_size=2, max_size=4))
    valid = data.draw(arrays(bool, shape)) if masked else None

    for name, score in measure(sources, fused, "all", valid).items():
        assert score is None or type(score) is float, name
        assert score is None or math.isfinite(score) or (name[:4], score) == ("psnr", math.inf)


@pytest.mark.parametrize("level", [0, 77, 255])
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 2), (7, 7), (11, 11), (40, 90), (41, 41)])
def test_constant_images_of_any_size_get_the_conventional_scores(shape, level):
    flat = np.full(shape, level, np.uint8)
    least_sides = {"mg": 2, "q_y": 7, "viff": 41, "vifp": 41, "hot_target": math.inf}
    least_sides |= dict.fromkeys(("glare_detail", "warm_lost"), math.inf)
    least_sides["validation_score"] = least_sides["viff"]
    least_sides |= dict.fromkeys(("ssim", "q_s", "q_w", "q_e"), 11)
    expected = (
        dict.fromkeys(GREY_METRICS, 0)
        | dict.fromkeys(("viff", "ssim", "q_s", "q_w", "q_e", "q_y", "q_cb"), 1)
        | dict.fromkeys(("psnr", "psnr_pooled"), math.inf)
        | {"q_g": 0.9748 if level and flat.size > 1 else 0}  # The zero border is an edge.
        | {name: None for name, side in least_sides.items() if min(shape) < side}
    )

    assert measure([flat, flat], flat, "all") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "relayout",
    [
        np.asfortranarray,
        lambda plane: np.dstack([plane, plane])[..., 0],
        lambda plane: plane[::-1, ::-1].copy()[::-1, ::-1],
        lambda plane: np.frombuffer(plane.tobytes(), plane.dtype).reshape(plane.shape),
    ],
    ids=["column-major", "interleaved", "reversed", "read-only"],
)
def test_memory_layout_does_not_change_a_score(make_scene, relayout):
    sources, fused = make_scene()
    valid = np.ones(fused.shape, bool)
    valid[70:80, 30:90] = False

    scores = measure(
        [relayout(plane) for plane in sources], relayout(fused), "all", relayout(valid)
    )

    assert scores == measure(sources, fused, "all", valid)


def test_a_broadcast_column_is_read_as_a_constant():
    column = np.broadcast_to(np.arange(9, dtype=np.uint8)[:1], (9, 1))

    assert measure([column], column, "en,sd") == {"en": 0, "sd": 0}


@pytest.mark.parametrize(
    ("sources", "valid", "complaint"),
    [
        ([], None, "at least one source"),
        ([np.zeros((4, 4))], None, "not 2-D float64"),
        ([np.zeros((4, 4, 3), np.uint8)], None, "not 3-D uint8"),
        ([np.zeros((4, 5), np.uint8)], None, r"shape \(4, 5\)"),
        ([np.zeros((4, 4), np.uint8)], np.ones((4, 4), np.uint8), "mask must be bool"),
    ],
)
def test_planes_that_cannot_be_scored_are_refused(sources, valid, complaint):
    with pytest.raises(InputError, match=complaint):
        measure(sources, np.zeros((4, 4), np.uint8), None, valid)


def test_streamed_metrics_need_less_memory_than_one_float64_copy_of_a_plane(make_scene):
    streamed = [name for name in GREY_METRICS if name not in (*SAMPLED, "validation_score")]
    sources, fused = make_scene()
    measure(sources, fused, streamed)  # Compiling allocates too.
    *sources, fused = (np.tile(plane, (14, 4)) for plane in (*sources, fused))

    tracemalloc.start()
    measure(sources, fused, streamed)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 8 * fused.size


def test_a_large_scene_is_transformed_only_in_the_windows_of_its_survey(make_scene, monkeypatch):
    windows_of_64 = partial(survey_regions, most_pixels=256**2)
    monkeypatch.setattr("fusion.quality.metrics.scene.survey_regions", windows_of_64)
    sources, fused = make_scene(64, 64)
    # Four windows, each in the middle of its quarter of a strip.
    large = [np.tile(np.pad(each, [(0, 0), (104, 104)], "edge"), 4) for each in (*sources, fused)]
    valid = np.ones(large[0].shape, bool)
    valid[:, 272:544] = False

    scores = measure(large[:2], large[2], SAMPLED, valid)

    assert scores == pytest.approx(measure(sources, fused, SAMPLED))


def test_ergas_and_sam_can_be_named_and_are_null_unless_the_scene_is_sharpened(make_scene):
    (pan, other), fused = make_scene(64, 64)
    bands = np.dstack([other, fused])
    sources = [pan, bands[::4, ::4]]

    named = fusion.score(sources, bands, "ergas,sam", task="pansharpen")

    assert min(named.values()) > 0
    assert named.items() < fusion.score(sources, bands, "en", task="pansharpen").items()
    assert fusion.score([pan, other], fused, "ergas,sam") == {"ergas": None, "sam": None}


def test_the_docs_describe_every_metric_with_its_direction():
    lines = (CHECKOUT / "docs/reference/metrics.md").read_text().splitlines()

    for name, metric in METRICS.items():
        arrow = "" if metric.higher_is_better else " ↓"
        assert any(line.startswith(f"| `{name}`{arrow} |") for line in lines), name


def test_importing_the_metrics_loads_no_heavy_package():
    code = "import sys, fusion.quality.metrics; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"torch", "sklearn", "scipy.ndimage", "scipy.signal"} & set(loaded)
