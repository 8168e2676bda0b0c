from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.methods.sparse import torch_omp
from fusion.scene.preparation import prepare_scene
from fusion.tasks import MULTI_FOCUS
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import defocused, encoded, photograph, psnr, read_image, read_rows, texture

FOR_FOCUS = ["sr", "asr", "gsr", "rsr", "mrsr", "pooled-sr", "focus-sr", "coupled-sr"]
FOR_INFRARED = ["sr", "asr", "gsr", "nnsr", "jsr", "gjsr", "lp-sr"]
METHODS = list(dict.fromkeys(FOR_FOCUS + FOR_INFRARED))


def grey_photograph(index=0):
    return cv2.cvtColor(photograph(index), cv2.COLOR_RGB2GRAY)[120:260, 200:400]


def halved(image):
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def doubled(image):
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)


def edge_transfer(sources, task, method):
    fused = fusion.fuse(sources, task, method)
    fused = fused if fused.shape == sources[0].shape else halved(fused)
    return fusion.score(sources, fused, ["q_g"], task=task)["q_g"]


@pytest.mark.parametrize("method", FOR_FOCUS)
def test_a_method_keeps_more_edges_of_a_stack_than_the_average_or_any_frame(method):
    stack = defocused(grey_photograph(), 3)
    copies = [fusion.score(stack, frame, ["q_g"])["q_g"] for frame in stack]
    to_beat = max(edge_transfer(stack, "multi-focus", "average"), *copies)
    assert edge_transfer(stack, "multi-focus", method) > to_beat + 0.05


@pytest.mark.parametrize("method", FOR_INFRARED)
def test_a_method_keeps_more_edges_of_real_infrared_pairs_than_the_average(method, shared):
    for number in (1, 2):
        files = (shared / f"data/tno-test/{role}{number}.bmp" for role in ("IR", "VIS"))
        pair = [read_image(file)[60:220, 100:300] for file in files]
        ours, average = (edge_transfer(pair, "infrared-visible", m) for m in (method, "average"))
        assert ours > average + 0.1


@pytest.mark.parametrize("method", METHODS)
def test_the_result_depends_on_the_dictionary(method):
    default = create_method(method, MULTI_FOCUS, {}).settings.dictionary
    other = default.removeprefix("scene:") if "scene:" in default else f"scene:{default}"
    pair = [grey_photograph(0), grey_photograph(1)]
    settings = {"levels": 1} if method == "lp-sr" else {}  # Else its base has a dozen patches.
    results = [
        fusion.fuse(pair, "multi-focus", method, dictionary=name, **settings)
        for name in (default, other)
    ]
    assert np.mean(np.abs(results[0].astype(int) - results[1]) > 1) > 0.005


def test_every_method_runs_in_fuse_with_its_defaults(tmp_path):
    for name, frame in zip("AB", defocused(texture()), strict=True):
        Store.at(tmp_path / "in").publish(f"shot-{name}.png", encoded(frame))
    flags = ["--task=multi-focus", *(f"--method={method}" for method in METHODS)]
    result = nightfuse("fuse", tmp_path / "in", tmp_path / "out", *flags, "--metrics", "q_g")
    assert result.returncode == 0, result.stdout + result.stderr
    rows = read_rows(tmp_path / "out")
    assert {row["label"] for row in rows if row["q_g"] > 0} == set(METHODS)


@pytest.mark.parametrize("method", ["sr", "gsr", "nnsr", "gjsr", "rsr"])
def test_any_activity_goes_with_any_rule(method):
    pair, results = [texture(16, 24, seed) for seed in range(2)], set()
    activities = ["l1", "l2", "sparseness", "error", "pooled"]
    for activity, rule in product(activities, ["max", "max-entry", "weighted", "sum", "map"]):
        fused = fusion.fuse(pair, method=method, activity=activity, rule=rule)
        results.add(fused.tobytes())
    assert len(results) > 15


@cache
def plain_result():
    return fusion.fuse(defocused(grey_photograph()), "multi-focus", "sr", step=4)


@pytest.mark.parametrize(
    "settings",
    [
        {"pursuit": "matching"},
        {"pursuit": "order-recursive"},
        {"pursuit": "simultaneous", "rule": "max-entry", "dictionary": "hybrid"},
        {"pursuit": "l1", "max_atoms": 24},
        {"neighbours": 4},
        {"neighbours": 4, "pursuit": "l1", "max_atoms": 24},
        {"dictionary": "scene:clustered-pca"},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_a_variant_of_sr_finds_the_focus_and_has_no_seams(settings):
    scene = prepare_scene(MULTI_FOCUS, defocused(grey_photograph()))
    method = create_method("sr", MULTI_FOCUS, {"step": 4, **settings})
    whole, tiled = (fuse_scene(scene, method, side)[..., 0] for side in (None, 90))
    assert psnr(whole, grey_photograph()) > 36
    assert not np.array_equal(whole, plain_result())
    assert np.abs(whole.astype(int) - tiled).max() <= 1


@pytest.mark.parametrize("index", [0, 1])
def test_coupled_sr_is_closer_to_the_full_size_fusion_than_enlarging_first(index):
    stack = defocused(grey_photograph(index))
    small, wanted = [halved(frame) for frame in stack], fusion.fuse(stack, "multi-focus", "sr")
    enlarged = fusion.fuse([doubled(frame) for frame in small], "multi-focus", "sr")
    coupled = fusion.fuse(small, "multi-focus", "coupled-sr")
    assert psnr(coupled, wanted) > psnr(enlarged, wanted) + 0.05


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("nnsr", {"dictionary": "ksvd"}, "is plain.* needs one that is non-negative"),
        ("asr", {"dictionary": "dct"}, "needs one that is oriented, such as dictionary=oriented"),
        ("gsr", {"dictionary": "scene:ksvd"}, "needs one that is grouped"),
        ("gjsr", {"dictionary": "mod"}, "needs one that is joint"),
        ("coupled-sr", {"dictionary": "ksvd"}, "needs one that is coupled"),
        ("sr", {"dictionary": "coupled"}, "is coupled.* needs one that is plain"),
        ("sr", {"dictionary": "scene:kvsd"}, "did you mean 'scene:ksvd'"),
        ("sr", {"neighbours": 4, "pursuit": "matching"}, "codes each patch alone"),
        ("focus-sr", {"rebuild": "codes"}, "copies pixels"),
        ("coupled-sr", {"rule": "map"}, "copies pixels"),
    ],
)
def test_choices_that_do_not_go_together_are_refused_with_the_reason(method, settings, message):
    with pytest.raises(fusion.SettingsError, match=message):
        fusion.fuse([texture(), texture()], "multi-focus", method, **settings)


@pytest.mark.parametrize("method", ["sr", "asr", "focus-sr"])
def test_a_worker_with_a_gpu_codes_in_torch_and_gets_the_same_picture(method, monkeypatch):
    pair, devices = [texture(seed=0), texture(seed=1)], set()
    compiled, solve = fusion.fuse(pair, "multi-focus", method), torch_omp.torch_omp

    def solve_on_the_cpu(*arguments, device, **options):
        devices.add(device)
        return solve(*arguments, device="cpu", **options)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("fusion._support.gpu.torch_problem", lambda: None)
    monkeypatch.setattr(torch_omp, "torch_omp", solve_on_the_cpu)
    assert psnr(fusion.fuse(pair, "multi-focus", method), compiled) > 50
    assert devices == {"cuda"}

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    devices.clear()
    assert_array_equal(fusion.fuse(pair, "multi-focus", method), compiled)
    assert not devices
