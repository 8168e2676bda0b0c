"""The compiled path, the PyTorch one and the 8-bit one give one picture."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.engine.warmth.light import Light
from fusion.methods.learned.pyramid import torch_inference
from fusion.methods.learned.pyramid.inference import fuse_planes
from fusion.methods.learned.pyramid.network import Network
from fusion.methods.learned.pyramid.tone import Tone
from fusion.methods.learned.pyramid.torch_inference import fuse_in_batches
from fusion.methods.learned.pyramid.weights import load_weights
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE
from support.images import texture

METHOD = "learned-pyramid"


@pytest.fixture
def method():
    return create_method(METHOD, INFRARED_VISIBLE, {})


@pytest.mark.parametrize("shape", [(240, 320), (131, 77), (5, 3)])
@pytest.mark.parametrize(("colour", "exposure"), [(0, 1), (1, 1), (1, 0.2)])
def test_the_kernels_match_pytorch(method, heat, park, shape, colour, exposure):
    pair = np.float32([heat, park[..., 1] * exposure])[:, : shape[0], : shape[1]] / 255
    pair[1, 100:130, 40:170] = 1
    light = Light.of(*pair, np.float32(colour), np.mean)
    with torch.inference_mode():
        expected = method.portable()(torch.tensor(pair)[None], torch.mean, torch.tensor(colour))
    assert_allclose(fuse_planes(pair, Tone.of(light), method.weights), expected[0, 0], atol=2e-4)


def test_batches_match_single_frames_though_the_decoder_reuses_its_memory():
    frames = np.array([[texture(40, 56, n), texture(40, 56, n + 9)] for n in range(3)])
    light, weights = (
        Light.of(*frames[0] / np.float32(255), np.float32(1), np.mean),
        load_weights("tuned"),
    )

    def decoded():
        memory = np.empty_like(frames[0])
        for frame in frames:
            memory[:] = frame
            yield list(memory)

    single = [fuse_planes(frame, Tone.of(light), weights) for frame in frames]
    assert_allclose(
        np.int16(list(fuse_in_batches(decoded(), light, weights, "cpu"))), single, atol=1
    )


def test_a_device_gets_the_network_once(monkeypatch):
    built, weights = [], {name: 0 * array for name, array in load_weights("tuned").items()}
    monkeypatch.setattr(torch_inference, "Network", lambda: built.append(Network()) or built[-1])
    frame = np.array([texture(16, 16), texture(16, 16, 1)])
    light = Light.of(*frame / np.float32(255), np.float32(1), np.mean)
    for _ in range(2):
        next(fuse_in_batches([frame], light, dict(weights), "cpu"))
    assert len(built) == 1


def test_eight_bits_give_the_picture_of_sixteen(heat, park):
    deep = [image.astype(np.uint16) * 257 for image in (heat, park)]
    ranges = dict.fromkeys(INFRARED_VISIBLE.roles, (0, 65535))
    expected = fusion.fuse(deep, method=METHOD, ranges=ranges) / 257
    assert np.abs(fusion.fuse([heat, park], method=METHOD) - expected).max() <= 1.5


@pytest.mark.parametrize("name", [METHOD, "average"])
def test_frames_are_fused_as_stills_are(name, heat, park):
    pair = [heat, park[..., 1]]
    scene, method = prepare_scene(INFRARED_VISIBLE, pair), create_method(name, INFRARED_VISIBLE, {})
    [frame] = method.fuse_frames([pair], method.survey(scene))
    assert_allclose(np.int16(frame), fuse_scene(scene, method)[..., 0], atol=1)


@pytest.mark.parametrize("exposure", [1, 0.2])
def test_tiles_beyond_the_halo_have_no_seams(method, heat, park, exposure):
    visible = (np.tile(park, (1, 4, 1)) * exposure).astype(np.uint8)
    scene = prepare_scene(INFRARED_VISIBLE, [np.tile(heat, (1, 4)), visible])
    assert scene.shape[1] > 160 + 2 * method.halo
    assert_allclose(np.int16(fuse_scene(scene, method, 160)), fuse_scene(scene, method), atol=1)
