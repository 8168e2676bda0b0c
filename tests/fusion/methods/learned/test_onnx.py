"""A user's own network through the method `onnx`, and ours through `export`."""

import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from onnx.helper import make_graph, make_node, make_tensor_value_info

import fusion
from fusion.catalogue import method_class
from fusion.errors import SettingsError
from support.commands import assert_refused, nightfuse
from support.images import read_rows, texture, write_pairs
from support.networks import ANY_SIZE, write_blurring_mean, write_model

SOURCES = [texture(70, 300), texture(70, 300, seed=1)]
TWO_INPUTS = dict.fromkeys(["a", "b"], ("batch", 1, *ANY_SIZE))
MEAN = make_node("ReduceMean", ["pair"], ["mean"], axes=[1])


def fused_by(model, sources=SOURCES, **settings):
    return fusion.fuse(sources, method="onnx", weights=str(model), **settings).astype(float)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize(
    "inputs", [{"pair": (1, 2, *ANY_SIZE)}, TWO_INPUTS, {"fixed": (1, 2, 40, 48)}], ids=str
)
@pytest.mark.parametrize(("first", "infrared"), [("infrared", 0.75), ("visible", 0.25)])
def test_each_form_of_input_gives_the_models_pixels_without_seams(path, inputs, first, infrared):
    write_blurring_mean(path, 5, inputs, shares=(0.75, 0.25))
    mixed = infrared * SOURCES[0] + (1 - infrared) * SOURCES[1]
    expected = cv2.blur(mixed, (5, 5), borderType=cv2.BORDER_REPLICATE)
    assert_allclose(fused_by(path, halo=2, first=first), expected, atol=0.51)


def test_values_are_given_and_taken_in_the_models_range(path):
    write_model(path, [MEAN, make_node("Add", ["mean", "ten"], ["fused"])], ten=np.float32(10))
    expected = np.minimum(np.mean(SOURCES, 0) + 10, 255)
    assert_allclose(fused_by(path, value_range="0:255"), expected, atol=0.51)
    with pytest.raises(SettingsError, match=r"near value_range=0:1, and it gave 10.* to 10"):
        fused_by(path)


def test_a_model_that_halves_its_maps_needs_a_multiple(path):
    halve = make_node("AveragePool", ["mean"], ["half"], kernel_shape=[2, 2], strides=[2, 2])
    double = make_node("Resize", ["half", "", "scales"], ["fused"])
    write_model(path, [MEAN, halve, double], scales=np.float32([1, 1, 2, 2]))
    with pytest.raises(SettingsError, match=r"expected a first output of .* set multiple"):
        fused_by(path)
    odd = [source[:69, :299] for source in SOURCES]
    blocks = np.mean(SOURCES, 0).reshape(35, 2, 150, 2).mean((1, 3))
    assert_allclose(fused_by(path, odd, multiple=2)[:-1:2, :-1:2], blocks[:-1, :-1], atol=0.51)


def test_a_halo_that_would_leave_seams_is_refused_unless_they_are_accepted(path):
    write_blurring_mean(path, 9)
    with pytest.raises(SettingsError, match=r"further than halo=3 .* seams of \d+ grey levels"):
        fused_by(path, halo=3)
    assert np.abs(fused_by(path, halo=3, seams=True) - fused_by(path, halo=4)).max() > 1


@pytest.mark.parametrize(
    "inputs",
    [
        {"rgb": (1, 3, 8, 8)},
        {"last": (1, 8, 8, 2)},
        {"a": (8, 8)},
        TWO_INPUTS | {"c": (1, 1, 8, 8)},
    ],
    ids=str,
)
def test_other_inputs_are_refused_with_what_was_expected(path, inputs):
    write_model(path, [make_node("Identity", [next(iter(inputs))], ["fused"])], inputs)
    with pytest.raises(SettingsError, match=r"expected two float inputs of .* and it has .*FLOAT"):
        fused_by(path)


def hidden(node):
    """In a branch of an `If`."""
    branch = make_graph([node], "branch", [], [make_tensor_value_info("out", 1, None)])
    return make_node("If", ["yes"], ["fused"], then_branch=branch, else_branch=branch)


def test_a_model_loads_no_other_file_and_no_custom_operator(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    np.float32([1]).tofile("other.bin")
    outside = onnx.numpy_helper.from_array(np.float32([1]), "outside")
    onnx.external_data_helper.set_external_data(outside, "other.bin")
    outside.ClearField("raw_data")
    for node, message in [
        (make_node("Constant", [], ["out"], value=outside), "keeps weights in another file"),
        (make_node("Gelu", ["pair"], ["out"], domain="com.microsoft"), "custom operator"),
    ]:
        with pytest.raises(SettingsError, match=message):
            fused_by(write_model(path, [hidden(node)], yes=True))


@pytest.mark.parametrize("content", [b"", b"no model"])
def test_a_damaged_model_is_refused_before_any_work(path, tmp_path, content):
    path.write_bytes(content)
    arguments = write_pairs(tmp_path / "in").url, tmp_path / "out", "--method=onnx"
    assert_refused(nightfuse("fuse", *arguments, f"--set=weights={path}"), path, "not a readable")
    assert_refused(nightfuse("fuse", *arguments), "expected the path or URL of a .onnx file")
    assert not (tmp_path / "out").exists()


def test_results_follow_a_models_content_and_not_its_place(tmp_path):
    archive, output = write_pairs(tmp_path / "in", "a").url, str(tmp_path / "out")

    def fingerprint(name, side):
        model = write_blurring_mean(tmp_path / name, side)
        result = nightfuse("fuse", archive, output, "--method=onnx", f"--set=weights={model}")
        assert result.returncode == 0, result.stderr
        return read_rows(output)[0]["fingerprint"]

    assert fingerprint("a.onnx", 3) == fingerprint("b.onnx", 3) != fingerprint("b.onnx", 5)


def test_a_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "fusion.methods.learned.onnx.model", raising=False)
    with pytest.raises(SettingsError, match=r"pip install 'nightfuse\[onnx\]'"):
        fused_by(path)


@pytest.mark.parametrize("method", ["aaf", "learned-pyramid"])
def test_an_exported_network_gives_the_methods_own_pixels(path, method):
    assert nightfuse("export", method, "-o", path).returncode == 0
    for shape, bands in [((1, 1), None), ((37, 1500), None), ((300, 41), 3)]:
        sources = [texture(*shape), texture(*shape, seed=1, bands=bands)]
        sources[1][:20, :200] //= 4  # So that no tile's means are the scene's.
        level = 1
        if bands:  # A tint magnifies the rounding of 8 bits, which only the method's own path has.
            level, sources = 257, [257 * each.astype(np.uint16) for each in sources]
        assert_allclose(fused_by(path, sources), fusion.fuse(sources, method=method), atol=level)

    planes = np.float32(SOURCES)[:, None, None] / 255
    session = onnxruntime.InferenceSession(path)
    assert [each.name for each in session.get_inputs()] == ["infrared", "visible"]
    [alone] = session.run(["fused"], {"infrared": planes[0], "visible": planes[1]})
    assert_allclose(255 * alone[0, 0], fusion.fuse(SOURCES, method=method), atol=1)


def test_what_cannot_be_exported_is_refused(path):
    assert_refused(nightfuse("export", "sr", "-o", path), "cannot be exported")
    assert_refused(nightfuse("export", "aaf", "-o", path.with_suffix(".pt")), "ends in .onnx")
    assert not list(path.parent.iterdir())


def test_a_build_that_lists_cuda_and_runs_on_the_cpu_says_so(path, monkeypatch):
    """The CPU build stands in: like one that lacks its libraries, it drops the provider."""
    events, session = [], onnxruntime.InferenceSession

    def opening(data, options, providers):
        events.append(providers[0][0])
        return session(data, options, providers[1:])

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: events.append("libraries"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", opening)
    assert "could not start CUDA" in method_class("onnx").gpu_problem()
    assert events == ["libraries", "CUDAExecutionProvider"]
    with pytest.warns(fusion.FusionWarning, match="GPU is not used.*could not start CUDA"):
        fused_by(write_blurring_mean(path, 7))
