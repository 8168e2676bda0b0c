import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from fusion.method import Window
from fusion.methods.learned.aaf import pooling
from fusion.methods.learned.aaf.inference import CpuInference
from fusion.methods.learned.aaf.torch_inference import TorchInference
from fusion.methods.learned.aaf.weights import fold
from fusion.methods.learned.trainable import arrays_of

ARCHITECTURES = [
    {},
    {"width": 4, "stages": 1},
    {"width": 24, "stages": 3},
    {"enhancement": "concatenation"},
    {"enhancement": "concatenation", "decoder": "concatenation"},
]
ENGINES = [CpuInference, lambda weights: TorchInference(weights, "cpu")]
every_engine = pytest.mark.parametrize("engine", ENGINES, ids=["kernels", "torch"])


def window(planes, valid=None):
    valid = np.ones(planes.shape[1:], bool) if valid is None else valid
    return Window(planes, valid, (0, 0), (1, 1))


@every_engine
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (3, 90), (131, 46)])
def test_inference_gives_the_trained_networks_pixels(
    make_network, make_pair, engine, architecture, shape
):
    network, pair = make_network(**architecture), make_pair(*shape)
    with torch.no_grad():
        expected = network.fuse(torch.from_numpy(pair)[None])[0, 0].numpy()
    weights = fold(arrays_of(network))
    surveyor = engine(weights)
    context = surveyor.survey([window(pair)])
    assert_allclose(surveyor.fuse(pair, context), expected, atol=2e-4)
    assert_allclose(engine(weights).fuse(pair, context), expected, atol=2e-4)


def test_a_survey_is_never_mistaken_for_the_next_frame(make_network, make_pair):
    weights = fold(arrays_of(make_network()))
    inference, pair = CpuInference(weights), make_pair()
    context = inference.survey([window(pair)])
    pair[0] = 1 - pair[0]
    assert_array_equal(inference.fuse(pair, context), CpuInference(weights).fuse(pair, context))

    other = inference.survey([window(pair)]) + 1
    assert_array_equal(inference.fuse(pair, other), CpuInference(weights).fuse(pair, other))


def test_a_large_survey_pools_the_same_rows_on_every_device(make_network, make_pair, monkeypatch):
    weights = fold(arrays_of(make_network()))
    windows = [
        window(make_pair(seed=seed) * brightness) for seed, brightness in enumerate([1, 0.3])
    ]
    whole = CpuInference(weights).survey(windows)
    monkeypatch.setattr(pooling, "_MOST_POOLED_VALUES", 2**15)
    by_kernels, by_torch = (engine(weights).survey(windows) for engine in ENGINES)
    assert_allclose(by_kernels, by_torch, atol=2e-4)
    assert 0 < np.abs(by_kernels - whole).max() < 0.05


@every_engine
def test_pixels_without_data_do_not_shift_the_attention(make_network, make_pair, engine):
    inference, pair = engine(fold(arrays_of(make_network()))), make_pair(64, 200)
    alone = inference.survey([window(pair)])
    padded = np.pad(pair, [(0, 0), (0, 0), (0, 400)])
    valid = np.pad(np.ones(pair.shape[1:], bool), [(0, 0), (0, 400)])
    masked, unmasked = (inference.survey([window(padded, mask)]) for mask in (valid, None))
    assert np.abs(masked - alone).max() < np.abs(unmasked - alone).max() / 10
