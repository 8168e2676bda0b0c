"""Where `fuse` puts the method `aaf`. The cluster's GPUs are logical: nothing here runs CUDA."""

import pytest
import ray
import torch

import fusion
from fusion._support import gpu
from fusion.catalogue import method_class
from fusion.methods.learned.aaf import method, torch_inference
from fusion.methods.learned.aaf.inference import CpuInference
from fusion.methods.learned.aaf.weights import load_weights
from pipelines import ClusterError, fuse_archive
from pipelines.config.jobs import RunConfig
from pipelines.fuse.job import resources_for
from support.images import write_pairs

WITH_A_GPU = {"CPU": 16, "GPU": 1, "accelerator_type:T4": 1}


@pytest.mark.parametrize(
    ("resources", "methods", "options", "on_gpus"),
    [
        (WITH_A_GPU, ["aaf"], {}, 4),
        (WITH_A_GPU, ["aaf"], {"workers": 2}, 2),
        (WITH_A_GPU, ["aaf"], {"gpus_per_worker": 0}, 0),
        (WITH_A_GPU, ["aaf", "sr"], {}, 0),
        (WITH_A_GPU, ["learned-pyramid"], {}, 0),
        ({"CPU": 16, "GPU": 1}, ["aaf"], {}, 0),
    ],
)
def test_spare_gpus_are_taken_where_they_help(monkeypatch, resources, methods, options, on_gpus):
    nodes = [{"Alive": True, "Resources": each} for each in (resources, *[{"CPU": 16}] * 10)]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    monkeypatch.setattr(ray, "available_resources", lambda: resources)
    asked = resources_for(
        RunConfig(input="in", output="out", **options), map(method_class, methods)
    )
    assert (asked.room_on_spare_gpus(), asked.capacity()) == (on_gpus, 176)


@pytest.fixture
def cuda(monkeypatch):
    """A build of torch for CUDA with a GPU, as far as its checks can tell."""
    ones = torch.ones
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch, "ones", lambda *size, **_: ones(*size))


@pytest.mark.parametrize(
    ("devices", "on_gpu"), [("1", True), ("", False), ("-1", False), ("NoDevFiles", False)]
)
def test_a_worker_uses_only_a_gpu_that_it_was_given(cuda, monkeypatch, devices, on_gpu):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
    monkeypatch.setattr(torch_inference, "TorchInference", lambda weights, device: device)
    chosen = method.inference_for(load_weights("tuned"))
    assert chosen == "cuda" if on_gpu else isinstance(chosen, CpuInference)


def test_a_gpu_is_held_to_the_precision_of_the_cpu(cuda):
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    assert gpu.on_gpu()
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def without_kernels(*_, **__):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\n...")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("torch.version.cuda", None, "a build for CPUs"),
        ("torch.cuda.is_available", lambda: False, "no NVIDIA driver for CUDA 13.0"),
        ("torch.ones", without_kernels, "no kernels for the Tesla V100.*cu126"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_explained(cuda, monkeypatch, name, value, cause):
    monkeypatch.setattr(name, value)
    with pytest.warns(fusion.FusionWarning, match=cause):
        assert not gpu.on_gpu()


@pytest.mark.skipif(torch.cuda.is_available(), reason="the cluster's GPUs may be real")
def test_fuse_stops_at_a_gpu_that_ray_lists_and_torch_cannot_use(connected, tmp_path):
    archive = write_pairs(tmp_path / "in").url
    with pytest.raises(ClusterError, match=r"Ray lists a GPU on the node .* but torch"):
        fuse_archive(archive, tmp_path / "out", method="aaf", workers=1, gpus_per_worker=0.5)
    assert not (tmp_path / "out/fused").exists()
