"""Judging a model by its fused images. The loss cannot: its weights rescale it."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fusion.method import Glimpse, Method, Plane, Window
from fusion.methods.learned.batches import Pair
from fusion.quality.metrics import METRICS as CATALOGUE
from fusion.quality.metrics import measure
from fusion.quality.metrics.overall import score_of
from fusion.quality.metrics.tiles import Grey

METRICS = ("q_g", "viff", "scd", "warm_lost", "hot_target", "en", "sd", "mg", "psnr")

_MOST_BODIES_LOST = 0.25
_LARGEST_SIDE = 768
_PICTURES = 4


class Validation(NamedTuple):
    scenes: list[dict[str, float]]
    """Each scene's `score`, and the metrics that it defines."""
    pictures: list[Grey]
    """Infrared, visible and fused, side by side, for the first few scenes."""

    @classmethod
    def joined(cls, parts: Sequence["Validation"]) -> "Validation":
        pictures = [picture for part in parts for picture in part.pictures]
        return cls([scene for part in parts for scene in part.scenes], pictures[:_PICTURES])

    @property
    def metrics(self) -> dict[str, float]:
        """Each is a mean over the scenes that define it."""
        names = dict.fromkeys(name for scene in self.scenes for name in scene)
        return {name: fmean(each[name] for each in self.scenes if name in each) for name in names}

    def merits(self, objective: str) -> list[float]:
        return [merit(scene, objective) for scene in self.scenes]


class _WholeScene(NamedTuple):
    window: Window

    @property
    def shape(self) -> tuple[int, int]:
        return self.window.valid.shape

    def overview(self) -> Window:
        return self.window

    def windows(self) -> list[Window]:
        return [self.window]

    def glimpse(self) -> Glimpse:
        return Glimpse(self.window.planes.reshape(2, 1, -1))


def validate(method: Method, pairs: Iterable[Pair], names: Sequence[str] = METRICS) -> Validation:
    rows = []
    pictures: list[Grey] = []
    for pair in map(_middle, pairs):
        window = Window(pair, np.ones(pair.shape[1:], bool), (0, 0), (1, 1))
        fused = _levels(method.fuse(window, method.survey(_WholeScene(window))))
        sources = list(_levels(pair))
        rows.append(judge(sources, fused, names))
        if len(pictures) < _PICTURES:
            pictures.append(np.hstack([*sources, fused]))
    return Validation(rows, pictures)


def judge(sources: Sequence[Grey], fused: Grey, names: Sequence[str] = METRICS) -> dict[str, float]:
    """The metrics that are defined for this scene, and its score."""
    measured = measure(sources, fused, names)
    defined = {name: value for name, value in measured.items() if value is not None}
    return defined | {"score": score_of(defined)}


def merit(metrics: Mapping[str, float], objective: str) -> float:
    """The objective, negated if less of it is better. NaN if it was not measured."""
    return direction_of(objective) * metrics.get(objective, math.nan)


def direction_of(objective: str) -> int:
    return 1 if objective == "score" or CATALOGUE[objective].higher_is_better else -1


def warnings_about(metrics: Mapping[str, float], loss_weights: Collection[str]) -> list[str]:
    if (lost := metrics.get("warm_lost", 0)) <= _MOST_BODIES_LOST:
        return []
    remedy = ", or raise the weight heat" if "heat" in loss_weights else ""
    return [f"this model loses {lost:.0%} of the held-out warm bodies: train for longer{remedy}"]


def _middle(pair: Pair) -> Plane:
    top, left = (max(size - _LARGEST_SIDE, 0) // 2 for size in pair.shape[1:])
    return np.ascontiguousarray(pair[:, top:, left:][:, :_LARGEST_SIDE, :_LARGEST_SIDE], np.float32)


def _levels(unit: Plane) -> Grey:
    return np.rint(unit.clip(0, 1) * 255).astype(np.uint8)
