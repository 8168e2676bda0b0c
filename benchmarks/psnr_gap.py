"""Why `aaf` with `weights=paper` is under the paper's PSNR: `python -m benchmarks.psnr_gap`.

Its results are changed in one respect at a time, and scored again. The method is not changed.
"""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.common import read_scenes
from benchmarks.printed import PRINTED
from benchmarks.scoring import show_row
from fusion._support.arrays import AnyFloats
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.quality.scoring import score_scene
from fusion.tasks import INFRARED_VISIBLE

METRICS = ("psnr", "sd", "mg", "en")

Change = Callable[[AnyFloats, float], NDArray[Any]]
"""Of a result, given the mean of its sources."""


def compare(name: str) -> None:
    method = create_method("aaf", INFRARED_VISIBLE, {"weights": "paper"})
    scenes = list(read_scenes(name))
    results = [fuse_scene(scene, method).astype(np.float32) for scene in scenes]
    levels = [fmean(image.mean() for image in scene.images) for scene in scenes]

    def show(title: str, change: Change) -> dict[str, float]:
        changed = (
            np.rint(each).clip(0, 255).astype(np.uint8) for each in map(change, results, levels)
        )
        rows = [score_scene(*each, METRICS) for each in zip(scenes, changed, strict=True)]
        means = {metric: fmean(row[metric] or 0 for row in rows) for metric in METRICS}
        show_row(title, list(means.values()))
        return means

    printed = PRINTED[name]["aaf"]
    show_row(name, METRICS)
    show_row("printed", [printed[metric] for metric in METRICS])
    gain = printed["sd"] / show("as it is", lambda fused, _: fused)["sd"]

    def calmed(fused: AnyFloats) -> AnyFloats:
        return (fused - fused.mean()) * gain

    show("softened", lambda fused, _: cv2.GaussianBlur(fused, (0, 0), 0.5)[..., None])
    show("the printed sd", lambda fused, _: calmed(fused) + fused.mean())
    show("the sources' mean", lambda fused, level: fused - fused.mean() + level)
    show("both", lambda fused, level: calmed(fused) + level)


if __name__ == "__main__":
    for name in PRINTED:
        compare(name)
