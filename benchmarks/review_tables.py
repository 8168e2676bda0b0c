"""Tables VII to IX of the sparse review, remade: `python -m benchmarks.review_tables [STEP]`.

The review is Zhang, Liu, Blum, Han and Tao, arXiv:1702.03515. Its pairs are unknown, and only its
Q_G is on a known scale, so what can be compared is the order of the rows. Its Q_PC is not built.
It names no tolerance: codes end at 1.3 grey levels a pixel here, and the winner keeps its residual.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from benchmarks.scoring import column_means, show_row, stacks, ten_tno_pairs
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.methods.sparse.learning.recipes import make_recipe
from fusion.quality.scoring import Scores, score_scene
from fusion.scene.scene import Scene

METRICS = ("mi", "q_g", "q_s", "q_p")  # Its MI, Q_G, Q_S and Q_ZP.
FOCUS, INFRARED = "multi-focus", "infrared-visible"

PRINTED = {
    FOCUS: {
        "SR": (4.1267, 0.7584, 0.5008, 0.9533),
        "ASR": (4.0889, 0.7548, 0.4976, 0.9444),
        "GSR": (4.6534, 0.7696, 0.5097, 0.9587),
        "NNSR": (4.0504, 0.7565, 0.4994, 0.9574),
        "JSR": (4.6081, 0.7666, 0.5108, 0.9565),
        "RSR": (4.8720, 0.7691, 0.5024, 0.9681),
        "DCT-512": (3.9947, 0.7350, 0.4732, 0.8941),
        "KSVD-128": (3.8924, 0.7439, 0.4737, 0.9012),
        "KSVD-256": (4.0344, 0.7575, 0.5003, 0.9523),
        "KSVD-1024": (4.0588, 0.7532, 0.4919, 0.9321),
        "l0": (4.5006, 0.7098, 0.4774, 0.9761),
        "l2": (4.0761, 0.7557, 0.5025, 0.9473),
    },
    INFRARED: {
        "SR": (2.3239, 0.6192, 0.4225, 0.8340),
        "ASR": (2.2411, 0.5966, 0.4154, 0.8284),
        "GSR": (3.0451, 0.6346, 0.4240, 0.8658),
        "NNSR": (2.8963, 0.6194, 0.4152, 0.9025),
        "JSR": (2.4258, 0.6178, 0.4205, 0.7815),
        "RSR": (2.7403, 0.6335, 0.4320, 0.7936),
        "DCT-512": (2.3280, 0.5892, 0.3939, 0.8195),
        "KSVD-128": (2.0021, 0.5941, 0.4009, 0.7680),
        "KSVD-256": (2.2390, 0.6179, 0.4210, 0.8287),
        "KSVD-1024": (2.2528, 0.6088, 0.4158, 0.8218),
        "Dvi-512": (2.3111, 0.6121, 0.4196, 0.8406),
        "Dir-512": (2.1703, 0.6051, 0.4126, 0.8106),
        "Djoint-512": (2.2774, 0.6109, 0.4184, 0.8357),
        "l0": (2.9882, 0.5826, 0.4037, 0.9679),
        "l2": (2.3390, 0.6135, 0.4217, 0.8453),
    },
}
SAME_AS = {"KSVD-512": "SR", "l1": "SR"}
MODELS = ("SR", "ASR", "GSR", "NNSR", "JSR", "RSR")
GLOBAL = ("KSVD-128", "KSVD-256", "KSVD-512", "KSVD-1024")
LEARNED_FROM = {"Dvi-512": [1], "Dir-512": [0], "Djoint-512": [0, 1]}
TABLES = {
    "VII": MODELS,
    "VIII": ("DCT-512", *GLOBAL, *LEARNED_FROM),
    "IX": ("l0", "l1", "l2"),
}

_TABLE_VI = {"activity": "l1", "rule": "max", "mean": "winner", "shortcut": False}
_CODING = {"max_atoms": 32, "tolerance": 0.04}
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "SR": ("sr", _CODING),
    "ASR": ("asr", _CODING),
    "GSR": ("gsr", {"max_groups": 4, "tolerance": _CODING["tolerance"]}),
    "NNSR": ("nnsr", {}),
    "JSR": ("jsr", _CODING | {"dictionary": "ksvd-512"}),
    "RSR": ("rsr", {"dictionary": "ksvd-512", "activity": "error"}),
    "DCT-512": ("sr", _CODING | {"dictionary": "dct"}),
    **{name: ("sr", _CODING | {"dictionary": name.lower()}) for name in GLOBAL},
    **dict.fromkeys(LEARNED_FROM, ("sr", _CODING | {"dictionary": "learned.safetensors"})),
    **{name: ("sr", _CODING | {"activity": name}) for name in ("l0", "l2")},
}


def learned_from(scene: Scene, sources: list[int]) -> bytes:
    recipe, [window] = make_recipe("ksvd", {"patches": 10_000, "rounds": 10}), scene.windows()
    windows = [replace(window, planes=window.planes[sources])]
    *_, (dictionary, _) = recipe.learn(
        recipe.sample(windows, recipe.patches, np.random.default_rng(recipe.seed))
    )
    return dictionary.to_bytes(recipe.as_text())


def score_row(row: str, scene: Scene, step: int) -> Scores:
    name, own = ROWS[row]
    settings = _TABLE_VI | own | {"step": step}
    method = create_method(
        name, scene.task, settings, lambda _: learned_from(scene, LEARNED_FROM[row])
    )
    return score_scene(scene, fuse_scene(scene, method), METRICS)


def conclusions(task: str, q_g: Callable[[str], float]) -> Iterator[tuple[str, bool]]:
    """What the review says of a task, and whether `q_g` agrees."""
    models, runner_up = sorted(MODELS, key=q_g, reverse=True), "RSR" if task == FOCUS else "NNSR"
    yield "GSR is the best model", models[0] == "GSR"
    yield f"{runner_up} is among the best three", runner_up in models[:3]
    yield "every K-SVD dictionary beats the DCT", min(map(q_g, GLOBAL)) > q_g("DCT-512")
    yield "512 atoms are best", max(GLOBAL, key=q_g) == "KSVD-512"
    if task == INFRARED:
        yield "JSR falls behind SR", q_g("JSR") < q_g("SR")
        yield "the visible image teaches more than the infrared", q_g("Dvi-512") > q_g("Dir-512")
        yield "Dvi-512 is within 0.01 of KSVD-512", q_g("Dvi-512") > q_g("KSVD-512") - 0.01
    yield "l1 is the best activity", max(TABLES["IX"], key=q_g) == "l1"


def remake(task: str, scenes: list[Scene], step: int) -> None:
    @cache
    def measured(row: str) -> list[float]:
        if row in SAME_AS:
            return measured(SAME_AS[row])
        return column_means([score_row(row, scene, step) for scene in scenes], METRICS)

    for number, rows in TABLES.items():
        print()
        show_row(f"Table {number}, {task}", [f"{n}{m}" for n in METRICS for m in ("", " paper")])
        for row in rows:
            if printed := PRINTED[task].get(SAME_AS.get(row, row)):
                show_row(row, np.ravel([measured(row), printed], order="F"))
    print()
    for claim, holds in conclusions(task, lambda row: measured(row)[METRICS.index("q_g")]):
        print(f"{'holds' if holds else 'fails'} in q_g: {claim}")


def main(step: str = "2") -> None:
    remake(FOCUS, stacks("multifocus-gray"), int(step))
    remake(INFRARED, ten_tno_pairs(), int(step))


if __name__ == "__main__":
    main(*sys.argv[1:])
