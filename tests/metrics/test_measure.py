import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fusion.errors import InputError, SettingsError
from fusion.metrics import DEFAULT_METRICS, METRICS, measure, select_metrics

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (None, ("en", "sd", "sf", "mg", "psnr", "viff", "mi", "q_g", "scd")),
        ("all", tuple(METRICS)),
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
    with pytest.raises(SettingsError, match="unknown metric 'vif': did you mean 'viff'"):
        select_metrics("en,vif")


@given(st.data(), st.tuples(st.integers(0, 45), st.integers(0, 45)), st.booleans())
def test_any_planes_give_plain_floats_or_none(data, shape, masked):
    *sources, fused = data.draw(st.lists(arrays(np.uint8, shape), min_size=2, max_size=4))
    valid = data.draw(arrays(bool, shape)) if masked else None

    for name, score in measure(sources, fused, "all", valid).items():
        assert score is None or type(score) is float, name
        assert score is None or math.isfinite(score) or (name, score) == ("psnr", math.inf)


@pytest.mark.parametrize(
    ("shape", "mg", "viff"),
    [((1, 1), None, None), ((1, 50), None, None), ((7, 7), 0, None), ((40, 90), 0, None),
     ((41, 41), 0, 1)],
)  # fmt: skip
def test_black_images_of_any_size_get_the_conventional_scores(shape, mg, viff):
    black = np.zeros(shape, np.uint8)
    special = {"psnr": math.inf, "mg": mg, "viff": viff, "hot_target": None}

    assert measure([black, black], black, "all") == dict.fromkeys(METRICS, 0) | special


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


def test_scoring_needs_less_memory_than_one_float64_copy_of_a_plane(make_scene):
    sources, fused = make_scene()
    measure(sources, fused, "all")  # Compiling allocates too.
    *sources, fused = (np.tile(plane, (10, 7)) for plane in (*sources, fused))

    tracemalloc.start()
    measure(sources, fused, "all")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 8 * fused.size


def test_importing_the_metrics_loads_no_heavy_package():
    code = "import sys, fusion.metrics; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"torch", "sklearn", "scipy.ndimage", "scipy.signal"} & set(loaded)
