"""Sets of scenes, and a method's mean scores on them."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from benchmarks.common import read_scenes
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.quality.scoring import Scores, score_scene
from fusion.scene.scene import Scene


def stacks(name: str, task: str = "multi-focus") -> list[Scene]:
    return list(read_scenes(name, task))


def lytro_pairs() -> list[Scene]:
    return [scene for scene in stacks("lytro") if len(scene.sources) == 2]


def tno_pairs() -> list[Scene]:
    return list(read_scenes("tno-test"))


def ten_tno_pairs() -> list[Scene]:
    """The smallest, since the review's settings are slow."""
    return sorted(tno_pairs(), key=lambda scene: math.prod(scene.shape))[:10]


def megapixels(scenes: Iterable[Scene]) -> float:
    return sum(math.prod(scene.shape) for scene in scenes) / 1e6


def mean_scores(
    scenes: Iterable[Scene], metrics: Sequence[str], method: str, **settings: Any
) -> list[float]:
    rows = [
        score_scene(scene, fuse_scene(scene, create_method(method, scene.task, settings)), metrics)
        for scene in scenes
    ]
    return column_means(rows, metrics)


def column_means(rows: Sequence[Scores], metrics: Sequence[str]) -> list[float]:
    """Each over the scenes for which it is defined."""
    return [fmean(value for row in rows if (value := row[name]) is not None) for name in metrics]


def show_row(label: str, cells: Iterable[float | str]) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.4f}" for cell in cells)
    print(f"{label:<34}", *(f"{text:>10}" for text in texts), flush=True)
