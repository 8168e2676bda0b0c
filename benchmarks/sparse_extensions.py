"""What goes beyond the review: the decision map, local consistency, and super-resolution."""

import time
from statistics import fmean
from typing import Any

import cv2

import fusion
from benchmarks.common import Targets
from benchmarks.made_focus import made_pairs
from benchmarks.scoring import (
    lytro_pairs,
    mean_scores,
    megapixels,
    show_row,
    stacks,
    ten_tno_pairs,
)
from fusion.scene.scene import Scene
from fusion.sources.source import Image
from fusion.tasks import MULTI_FOCUS

_CONSISTENCY = [{"step": 1}, {"step": 2}] + [
    {"step": step, "neighbours": neighbours} for step in (4, 8) for neighbours in (0, 4, 8)
]


def decision_map(targets: Targets) -> None:
    sets = {name: stacks(name) for name in ("multifocus-gray", "mffw", "mfi-whu")}
    default, made = MULTI_FOCUS.default_method, list(made_pairs())
    show_row("q_g, and dB to the truth", [*sets, "made"])
    for method in ("sr", default):
        closeness = [cv2.PSNR(fusion.fuse(pair, "multi-focus", method), it) for pair, it in made]
        scores = [mean_scores(scenes, ["q_g"], method)[0] for scenes in sets.values()]
        show_row(method, [*scores, fmean(closeness)])
    targets.at_least("q_g on Lytro", mean_scores(lytro_pairs(), ["q_g"], default)[0], 0.762)


def local_consistency(sets: dict[str, list[Scene]]) -> None:
    show_row("q_g of sr", [*sets, "Mpx/s"])
    for settings in _CONSISTENCY:
        timed = [[_timed_score(scene, settings) for scene in scenes] for scenes in sets.values()]
        seconds = sum(seconds for rows in timed for _, seconds in rows)
        rate = sum(map(megapixels, sets.values())) / seconds
        label = " ".join(f"{key}={value}" for key, value in settings.items())
        show_row(label, [*(fmean(score for score, _ in rows) for rows in timed), rate])


def _timed_score(scene: Scene, settings: dict[str, Any]) -> tuple[float, float]:
    images, task = scene.images, scene.task.name
    fusion.fuse([image[:16, :16] for image in images], task, "sr", **settings)  # Loads kernels.
    started = time.process_time()
    fused = fusion.fuse(images, task, "sr", **settings)
    seconds = time.process_time() - started
    return fusion.score(images, fused, ["q_g"], task=task)["q_g"] or 0, seconds


def super_resolution(name: str, scenes: list[Scene], targets: Targets) -> None:
    """Compare, in dB, with `sr` of the sources at their full size."""
    coupled, bicubic = zip(*map(_closeness_of_halved, scenes), strict=True)
    wins = sum(ours > theirs for ours, theirs in zip(coupled, bicubic, strict=True))
    print(f"{name}: coupled-sr {fmean(coupled):.2f} dB, bicubic and sr {fmean(bicubic):.2f} dB")
    targets.at_least("  scenes on which coupled-sr is closer", wins, len(scenes))


def _closeness_of_halved(scene: Scene) -> tuple[float, float]:
    def resized(images: list[Image], factor: float, interpolation: int) -> list[Image]:
        return [cv2.resize(image, None, None, factor, factor, interpolation) for image in images]

    task, (rows, cols) = scene.task.name, (size // 2 * 2 for size in scene.shape)
    originals = [image[:rows, :cols, 0] for image in scene.images]
    small, wanted = resized(originals, 0.5, cv2.INTER_AREA), fusion.fuse(originals, task, "sr")
    enlarged = fusion.fuse(resized(small, 2, cv2.INTER_CUBIC), task, "sr")
    return cv2.PSNR(fusion.fuse(small, task, "coupled-sr"), wanted), cv2.PSNR(enlarged, wanted)


def main() -> None:
    targets, sets = Targets(), {"grey pairs": stacks("multifocus-gray"), "TNO": ten_tno_pairs()}
    for name, scenes in sets.items():
        super_resolution(name, scenes, targets)
    local_consistency(sets)
    decision_map(targets)
    targets.exit()


if __name__ == "__main__":
    main()
