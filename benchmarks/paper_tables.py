"""Tables 2 to 5 and 10 of the AAF paper, remade: `python -m benchmarks.paper_tables [METHOD...]`.

Each measured row stands under the printed one. The paper's SF is `sf_uint8`. Its VIF follows no
known definition, so `viff` is shown there without being expected to match.
"""

import os
import sys
import time
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import Targets, data_set, read_scenes
from fusion.catalogue import create_method
from fusion.engine import fuse_scene
from fusion.scoring import Scores, score_scene
from fusion.tasks import INFRARED_VISIBLE
from pipelines.archive.listing import open_archive
from pipelines.config.jobs import ArchiveConfig
from pipelines.formats import decode
from pipelines.scenes.media import SceneReader

METRICS = ("en", "sf_uint8", "mg", "psnr", "sd", "viff")
BASELINES = ("ifevip", "hmsd", "hmsd-gf")
TNO, ROADSCENE = "tno-test", "roadscene-test"
PRINTED = {
    TNO: {
        "didfuse": (7.1002, 6.0910, 4.3534, 13.9378, 48.0636, 0.6456),
        "ifevip": (6.8462, 5.7771, 4.0711, 13.6033, 38.9830, 0.4660),
        "hmsd": (7.1094, 6.3570, 4.5506, 15.9629, 39.8504, 0.4650),
        "hmsd-gf": (7.1526, 6.7203, 4.9077, 15.2930, 44.0640, 0.4720),
        "aaf": (7.2234, 7.5430, 5.7878, 14.4210, 50.7800, 0.6276),
    },
    ROADSCENE: {
        "didfuse": (7.3795, 6.8482, 5.6517, 14.8007, 52.0672, 0.7935),
        "ifevip": (6.9767, 6.5449, 5.1182, 14.0182, 43.1022, 0.6860),
        "hmsd": (7.1896, 7.2915, 6.3481, 16.0270, 40.2494, 0.5596),
        "hmsd-gf": (7.4004, 7.4812, 6.6571, 15.7815, 48.0379, 0.6702),
        "aaf": (7.5016, 7.7386, 6.9507, 14.6679, 55.4926, 0.8484),
    },
}
PRINTED_SECONDS = {
    TNO: {"ifevip": 0.034, "hmsd": 3.224, "hmsd-gf": 0.644, "aaf": 0.265},
    ROADSCENE: {"ifevip": 0.029, "hmsd": 1.555, "hmsd-gf": 0.317, "aaf": 0.193},
}
TABLES = {
    2: (TNO, ("didfuse", "aaf")),
    3: (ROADSCENE, ("didfuse", "aaf")),
    4: (TNO, (*BASELINES, "aaf")),
    5: (ROADSCENE, (*BASELINES, "aaf")),
}


class Measured(NamedTuple):
    means: list[float]
    seconds: float | None = None


def score_didfuse(name: str) -> Measured:
    archive = open_archive(ArchiveConfig(input=str(data_set(name)), output=os.devnull))
    rows = []
    for files in archive.scenes:
        path = data_set("didfuse-results") / name / f"F{files.name}.png"
        [result] = decode(path.read_bytes(), str(path)).pages
        rows.append(score_scene(SceneReader.of(archive).open(files).scene(), result, METRICS))
    return Measured(_means(rows))


def fuse_and_score(method_name: str, name: str) -> Measured:
    settings = {"weights": "paper"} if method_name == "aaf" else {}
    method = create_method(method_name, INFRARED_VISIBLE, settings)
    fuse_scene(next(read_scenes(name)), method)  # Loads the compiled kernels.
    rows, seconds = [], []
    for scene in read_scenes(name):
        started = time.process_time()
        fused = fuse_scene(scene, method)
        seconds.append(time.process_time() - started)
        rows.append(score_scene(scene, fused, METRICS))
    return Measured(_means(rows), fmean(seconds))


def _means(rows: list[Scores]) -> list[float]:
    return [fmean(value for row in rows if (value := row[name]) is not None) for name in METRICS]


def _print_row(*cells: str | float) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3f}" for c in cells), "|")


def main(methods: list[str]) -> None:
    measured = {
        (name, method): score_didfuse(name) if method == "didfuse" else fuse_and_score(method, name)
        for name in PRINTED
        for method in methods
    }
    for number, (name, listed) in TABLES.items():
        print(f"\nTable {number}, {name}")
        _print_row("method", "row", *METRICS)
        for method in (method for method in listed if method in methods):
            _print_row(method, "printed", *PRINTED[name][method])
            _print_row(method, "measured", *measured[name, method].means)

    print("\nTable 10, seconds a pair: measured on one core; the paper ran aaf on a GPU")
    _print_row("method", "set", "printed", "measured")
    for (name, method), (_, seconds) in measured.items():
        if seconds is not None:
            _print_row(method, name, PRINTED_SECONDS[name][method], seconds)

    print()
    targets = Targets()
    for method in (method for method in BASELINES if method in methods):
        columns = zip(METRICS, measured[TNO, method].means, PRINTED[TNO][method], strict=True)
        for metric, ours, printed in columns:
            if metric in ("en", "mg", "psnr", "sd"):
                gap = 100 * abs(ours / printed - 1)
                targets.at_most(f"{method} on TNO: {metric}, % from the printed", gap, 5)
    targets.exit()


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PRINTED[TNO].keys():
        sys.exit(f"the tables have no {', '.join(unknown)}, only {', '.join(PRINTED[TNO])}")
    main(sys.argv[1:] or list(PRINTED[TNO]))
