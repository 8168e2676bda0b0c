"""Where `fuse` puts the method `aaf`. The cluster's GPUs are logical: nothing here runs CUDA."""

import numpy as np
import pytest
import ray
import torch

import fusion
from fusion.catalogue import method_class
from fusion.learned.aaf import method, torch_inference
from fusion.learned.aaf.inference import CpuInference
from fusion.learned.aaf.weights import load_weights
from pipelines.config.jobs import RunConfig
from pipelines.fuse.job import resources_for
from support.commands import nightfuse
from support.images import read_image, write_pairs

WITH_A_GPU = {"CPU": 16, "GPU": 1, "accelerator_type:T4": 1}


@pytest.mark.parametrize(
    ("resources", "methods", "options", "gpus"),
    [
        (WITH_A_GPU, ["aaf"], {}, 0.25),
        (WITH_A_GPU, ["aaf"], {"gpus_per_worker": 0}, 0),
        (WITH_A_GPU, ["aaf"], {"workers": 16}, 0),
        (WITH_A_GPU, ["aaf", "sr"], {}, 0),
        ({"CPU": 16}, ["aaf"], {}, 0),
        ({"CPU": 16}, ["aaf"], {"gpus_per_worker": 1}, 1),
    ],
)
def test_aaf_gets_gpus_where_they_help(monkeypatch, resources, methods, options, gpus):
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": resources}])
    config = RunConfig(input="in", output="out", **options)
    assert (
        resources_for(config, map(method_class, methods)).with_spare_gpus().gpus_per_worker == gpus
    )


@pytest.mark.parametrize(
    ("devices", "has_cuda", "on_gpu"), [("1", True, True), ("", True, False), ("1", False, False)]
)
def test_a_worker_uses_only_a_gpu_that_it_was_given(monkeypatch, devices, has_cuda, on_gpu):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch_inference, "TorchInference", lambda weights, device: device)
    chosen = method.inference_for(load_weights("tuned"))
    assert chosen == "cuda" if on_gpu else isinstance(chosen, CpuInference)


def test_a_pool_of_gpu_actors_fuses_an_archive(connected, tmp_path):
    archive = write_pairs(tmp_path / "in").url
    options = ["--method=aaf", "--workers=1", "--gpus-per-worker=0.5"]
    assert nightfuse("fuse", archive, tmp_path / "out", *options).returncode == 0
    sources = [read_image(f"{archive}/{side}/b.png") for side in ("ir", "vis")]
    fused = read_image(tmp_path / "out/fused/aaf/b.png").astype(int)
    assert np.abs(fused - fusion.fuse(sources, method="aaf")).max() <= 1
