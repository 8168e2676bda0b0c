"""`learned-pyramid` beside `aaf`: `python -m benchmarks.learned_pyramid [PART...]`.

The parts are `speed`, `tno`, `glare` and `flicker`. `benchmarks.people` asks a detector.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_sample_images

import fusion
from benchmarks.common import Targets, best_seconds, data_set, read_scenes
from fusion.catalogue import create_method
from fusion.engine.eight_bit import luminance_of_bytes
from fusion.engine.running import fuse_scene
from fusion.quality.scoring import score_scene
from fusion.scene.preparation import prepare_scene
from fusion.scene.scene import Scene
from fusion.tasks import INFRARED_VISIBLE

METHOD, PEER = "learned-pyramid", "aaf"
FULL_HD = 1920, 1080
TNO_METRICS = "en", "sd", "scd", "viff", "q_g", "hot_target", "warm_lost"
CAST = np.array([4, -1, -5])  # Of red, green and blue. It leaves the luminance as it is.
STILL_SHARE = 0.5


def speed(targets: Targets) -> None:
    first, colour = (cv2.resize(image, FULL_HD) for image in load_sample_images().images)
    grey = [luminance_of_bytes(first), luminance_of_bytes(colour)]
    method = create_method(METHOD, INFRARED_VISIBLE, {})
    context = method.survey(prepare_scene(INFRARED_VISIBLE, grey))
    runs = {
        "grey pair": lambda: fusion.fuse(grey, method=METHOD),
        "colour pair": lambda: fusion.fuse([grey[0], colour], method=METHOD),
        "frame of a clip": lambda: next(method.fuse_frames([grey], context)),
    }
    seconds = {name: best_seconds(run, repeats=20) for name, run in runs.items()}
    seconds[PEER] = best_seconds(lambda: fusion.fuse(grey, method=PEER))
    for name, taken in seconds.items():
        print(f"{name:<20} {1000 * taken:7.1f} ms {grey[0].size / taken / 1e6:7.1f} Mpx/s")
    targets.at_least(f"times as fast as {PEER}", seconds[PEER] / seconds["grey pair"], 25)


def tno(targets: Targets) -> None:
    grey = list(read_scenes("tno-test"))
    rows = {PEER: mean_scores(PEER, grey, TNO_METRICS)}
    for kind, scenes in (("grey", grey), ("colour", map(_faintly_coloured, grey))):
        rows[kind] = mean_scores(METHOD, scenes, TNO_METRICS)
        targets.at_least(f"tno-test in {kind}: q_g", rows[kind]["q_g"], 0.57)
    for name, scores in rows.items():
        print(f"{name:<8}", *(f"{metric} {value:.3f} " for metric, value in scores.items()))


def glare(targets: Targets) -> None:
    metric = "glare_detail"
    colour = [
        scene
        for scene in (*read_scenes("people"), *read_scenes("msrs", only="*[DN]"))
        if mean_scores("average", [scene], [metric])
    ]
    print(f"{metric} of {PEER}: {mean_scores(PEER, colour, [metric])[metric]:.3f}")
    for kind, scenes in (("grey", map(_in_grey, colour)), ("colour", colour)):
        own = mean_scores(METHOD, scenes, [metric])[metric]
        targets.at_least(f"{metric} in {len(colour)} scenes, in {kind}", own, 0.8)


def _in_grey(scene: Scene) -> Scene:
    return prepare_scene(INFRARED_VISIBLE, list(map(luminance_of_bytes, scene.images)))


def _faintly_coloured(scene: Scene) -> Scene:
    infrared, visible = _in_grey(scene).images
    return prepare_scene(INFRARED_VISIBLE, [infrared, (visible + CAST).clip(0, 255).astype("u1")])


def flicker(targets: Targets) -> None:
    """The mean step from frame to frame, in the half of the pixels where the sources vary least."""
    sources = sorted(data_set("m3svd-video").rglob("*.mp4"))
    with tempfile.TemporaryDirectory() as folder:
        fused = Path(folder, "fused.mp4")
        flags = f"--method={METHOD}", "--video-qp=0", "--metrics=none"
        subprocess.check_call(
            [sys.executable, "-m", "nightfuse", "scene", *sources, "-o", fused, *flags]
        )
        clips = list(map(_luminance, (*sources, fused)))
    varied = np.maximum(*(np.ptp(clip, axis=0) for clip in clips[:2]))
    still = varied <= np.quantile(varied, STILL_SHARE)
    seen, own = (np.abs(np.diff(clip, axis=0)).mean(0)[still].mean() for clip in clips[1:])
    targets.at_most("flicker in grey levels, beside the visible's", own, seen)


def _luminance(path: Path) -> NDArray[np.int16]:
    with av.open(str(path)) as clip:
        return np.array([frame.to_ndarray(format="gray") for frame in clip.decode(video=0)], "i2")


def mean_scores(name: str, scenes: Iterable[Scene], metrics: Sequence[str]) -> dict[str, float]:
    """Of the metrics that any of the scenes has."""
    method = create_method(name, INFRARED_VISIBLE, {})
    rows = [score_scene(scene, fuse_scene(scene, method), metrics) for scene in scenes]
    known = {each: [value for row in rows if (value := row[each]) is not None] for each in metrics}
    return {metric: fmean(values) for metric, values in known.items() if values}


def main(chosen: list[str]) -> None:
    parts, targets = {part.__name__: part for part in (speed, tno, glare, flicker)}, Targets()
    cv2.setNumThreads(1)
    for name in chosen or parts:
        parts[name](targets)
    targets.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
