"""AAF on one core, beside the same network in eager PyTorch: `python -m benchmarks.aaf_speed`."""

import os
import subprocess
import sys
import tempfile

import cv2
import numpy as np
import torch
from sklearn.datasets import load_sample_images

from benchmarks.common import Targets, best_seconds
from fusion.method import Plane, Window
from fusion.methods.learned.aaf.inference import CpuInference
from fusion.methods.learned.aaf.network import Network
from fusion.methods.learned.aaf.weights import load_weights
from fusion.methods.learned.trainable import load_arrays

SIZE = 640, 512

FIRST_CALL = """
import time, numpy, fusion
planes = numpy.zeros((2, 64, 64), "u1")
fusion.fuse(planes, method="average")
started = time.process_time()
fusion.fuse(planes, method="aaf")
print(time.process_time() - started)
"""
# The peak that getrusage gives would include this process's own, from before the exec.
LARGE_PAIR = """
import pathlib, numpy, fusion
infrared, visible = (
    numpy.random.default_rng(0).integers(256, size=(3000, 4000, bands), dtype="u1")
    for bands in (1, 3)
)
fusion.fuse([infrared, visible], method="aaf")
print(int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024)
"""


def in_new_process(program: str, **environment: str) -> float:
    command = [sys.executable, "-c", program]
    return float(subprocess.check_output(command, env=os.environ | environment))


def main() -> None:
    torch.set_num_threads(1)
    greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in load_sample_images().images)
    planes = np.array([cv2.resize(grey, SIZE) for grey in greys], np.float32) / np.float32(255)
    window = Window(planes, np.ones(planes.shape[1:], bool), (0, 0), (1, 1))

    weights = load_weights("tuned")
    inference, network = CpuInference(weights), Network(weights.architecture).eval()
    load_arrays(network, weights.arrays)
    context = inference.survey([window])

    def ours() -> Plane:
        return inference.fuse(planes, inference.survey([window]))

    @torch.inference_mode()
    def eager() -> Plane:
        return network.fuse(torch.from_numpy(planes)[None])[0, 0].numpy()

    runs = {
        "eager PyTorch": eager,
        "aaf, with its survey": ours,
        "aaf, with a camera's context": lambda: inference.fuse(planes, context),
    }
    seconds = {name: best_seconds(run, repeats=5) for name, run in runs.items()}
    for name, taken in seconds.items():
        print(f"{name:<30} {planes[0].size / taken / 1e6:.2f} Mpx/s")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("after installing", "of any later process"):
            print(f"first call {label}: {in_new_process(FIRST_CALL, NUMBA_CACHE_DIR=cache):.2f} s")

    targets = Targets()
    speed_up = seconds["eager PyTorch"] / seconds["aaf, with its survey"]
    targets.at_least("times as fast as eager PyTorch", speed_up, 3)
    targets.at_most("largest difference, in grey levels", np.abs(ours() - eager()).max() * 255, 2)
    targets.at_most("peak memory for 4000x3000, GB", in_new_process(LARGE_PAIR) / 1e9, 1.5)
    targets.exit()


if __name__ == "__main__":
    main()
