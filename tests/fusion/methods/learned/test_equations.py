import cv2
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fusion.methods.learned import fused_losses
from fusion.methods.learned.aaf import losses
from fusion.methods.learned.aaf.network import Features, pool_by_scene
from fusion.methods.learned.aaf.settings import AafSettings


@pytest.fixture
def sources(make_pair):
    return torch.from_numpy(make_pair(40, 48))[None].double()


def gradient(plane):
    across, down = (cv2.Sobel(plane.numpy(), cv2.CV_64F, dx, 1 - dx) for dx in (1, 0))
    return (np.abs(across) + np.abs(down))[1:-1, 1:-1]


def ssim(a, b):
    def mean(plane):
        return cv2.GaussianBlur(plane.numpy(), (11, 11), 1.5)[5:-5, 5:-5]

    ma, mb = mean(a), mean(b)
    va, vb, cov = mean(a * a) - ma**2, mean(b * b) - mb**2, mean(a * b) - ma * mb
    return np.mean(
        (2 * ma * mb + 1e-4) * (2 * cov + 9e-4) / (ma**2 + mb**2 + 1e-4) / (va + vb + 9e-4)
    )


@torch.no_grad()
def test_the_second_stage_attends_to_the_first_ones_result(make_network):
    module, (x, y) = make_network().enhance, torch.randn(2, 3, 16, 5, 5)

    def weights(stage, maps):
        return torch.sigmoid(stage.pooled(maps.mean((2, 3), keepdim=True)) + stage.local(maps))

    first = weights(module.stages[0], x + y)
    second = weights(module.stages[1], x * first + y * (1 - first))
    assert_close(module(x, y, pool_by_scene(1)), x * second + y * (1 - second))


def test_frozen_norms_train_the_function_that_inference_runs(make_network, sources):
    network = make_network()
    with torch.no_grad():
        expected = network.fuse(sources.float())
    assert_close(network.fuse(sources.float()), expected)


def test_decomposition_is_equation_8():
    s_i, m_i, s_v, m_v = torch.rand(4, 1, 1, 9, 9, dtype=torch.float64) * 0.3
    recipe = AafSettings(alpha1=1, alpha2=2, alpha3=3, alpha4=5)
    distances = [s_v - s_i, gradient((s_v - s_i)[0, 0]), s_v - m_v, s_i - m_i]
    expected = np.dot([1, 2, -3, -5], [np.tanh(float((d * d).mean())) for d in distances])
    features = Features(s_i, m_i, None, None), Features(s_v, m_v, None, None)
    assert losses.decomposition_loss(*features, recipe).item() == pytest.approx(expected)


def test_reconstruction_is_equations_9_to_11(sources):
    rebuilt = sources**2
    errors = [
        ((a - b) ** 2).mean().item() + 5 * (1 - ssim(a, b)) / 2
        for a, b in zip(sources[0], rebuilt[0], strict=True)
    ]
    loss = losses.reconstruction_loss(sources, rebuilt, AafSettings())
    assert loss.item() == pytest.approx(np.dot([9, 8], errors))


def test_structure_is_equations_12_and_13(sources):
    rebuilt = sources**2
    strongest = np.maximum(*map(gradient, sources[0]))
    errors = [np.mean((gradient(plane) - strongest) ** 2) for plane in rebuilt[0]]
    loss = losses.structure_loss(sources, rebuilt, AafSettings())
    assert loss.item() == pytest.approx(np.dot([5, 20], errors))


@pytest.mark.parametrize("loss", [fused_losses.edge_loss, fused_losses.detail_loss])
def test_gradient_losses_want_the_only_textured_source_and_not_its_negative(sources, loss):
    sources[:, 0] = 0.5
    scene = sources[None]
    visible = scene[:, :, 1:]
    assert loss(scene, visible) < 0.3 * loss(scene, scene.mean(2, keepdim=True))
    assert loss(scene, visible) < 0.3 * loss(scene, 1 - visible)


def test_heat_is_lost_only_where_a_warm_target_dims():
    scene = torch.full((1, 1, 2, 32, 32), 0.3)
    scene[:, :, 0, 8:12, 8:12] = 0.9
    infrared, visible = scene.chunk(2, 2)
    assert fused_losses.heat_loss(scene, torch.where(infrared > 0.5, 1.0, 0.0)) == 0
    assert fused_losses.heat_loss(scene, visible).item() == pytest.approx(0.6 * 16 / 32**2)
