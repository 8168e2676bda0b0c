"""Tables 2 to 5 and 10 of the AAF paper, remade: `python -m benchmarks.paper_tables [METHOD...]`.

Each measured row stands under the printed one. The paper's SF is `sf_uint8`. Its VIF follows no
known definition, so `viff` is shown there without being expected to match.
"""

import os
import sys
import time
from collections.abc import Iterator
from functools import cache
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import Targets, data_set, read_scenes
from benchmarks.printed import PRINTED, PRINTED_METRICS, PRINTED_SECONDS, ROADSCENE, TNO
from fusion.catalogue import create_method
from fusion.engine.running import fuse_scene
from fusion.quality.scoring import Scores, score_scene
from fusion.tasks import INFRARED_VISIBLE
from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from pipelines.formats import decode
from pipelines.scenes.media import open_scene

METRICS = (*PRINTED_METRICS, "q_g", "scd", "hot_target")
CLASSIC = ("ifevip", "hmsd", "hmsd-gf")
OURS = ("aaf", "learned-pyramid")
DISENTANGLING = ("drf", "dual-branch", "didfuse", *OURS)
OTHERS = (*CLASSIC, "densefuse", "fusiongan", *OURS)
METHODS = tuple(dict.fromkeys(DISENTANGLING + OTHERS))
TABLES = {
    2: (TNO, DISENTANGLING),
    3: (ROADSCENE, DISENTANGLING),
    4: (TNO, OTHERS),
    5: (ROADSCENE, OTHERS),
}


class Measured(NamedTuple):
    means: dict[str, float]
    seconds: float


@cache
def score_published_didfuse(name: str) -> dict[str, float]:
    archive = open_archive(ArchiveConfig(input=str(data_set(name)), output=os.devnull))
    rows = []
    for files in archive.scenes:
        path = data_set("didfuse-results") / name / f"F{files.name}.png"
        [result] = decode(path.read_bytes(), str(path)).pages
        rows.append(score_scene(open_scene(files, archive.store).scene(), result, METRICS))
    return _means(rows)


@cache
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


def _means(rows: list[Scores]) -> dict[str, float]:
    return {
        name: fmean(value for row in rows if (value := row[name]) is not None) for name in METRICS
    }


def _print_row(*cells: str | float) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3f}" for c in cells), "|")


def _print_tables(methods: list[str]) -> None:
    for number, (name, listed) in TABLES.items():
        if not set(listed) & set(methods):
            continue
        print(f"\nTable {number}, {name}")
        _print_row("method", "row", *METRICS)
        for method in (method for method in listed if method in methods):
            if method in PRINTED[name]:
                _print_row(method, "printed", *PRINTED[name][method].values())
            if method == "didfuse":
                _print_row(method, "its authors' images", *score_published_didfuse(name).values())
            _print_row(method, "measured", *fuse_and_score(method, name).means.values())

    print("\nTable 10, seconds a pair: measured on one core; the paper ran its networks on a GPU")
    _print_row("method", "set", "printed", "measured")
    for name, printed in PRINTED_SECONDS.items():
        for method in methods:
            _print_row(method, name, printed.get(method, ""), fuse_and_score(method, name).seconds)


def _references(method: str) -> Iterator[tuple[str, float, int]]:
    """A metric on TNO, its published value, and the percentage by which ours may differ."""
    if method == "didfuse":
        theirs = score_published_didfuse(TNO)
        yield from ((metric, theirs[metric], 5) for metric in ("en", "sd", "q_g", "scd"))
    elif method in CLASSIC:
        yield from ((each, PRINTED[TNO][method][each], 5) for each in ("en", "mg", "psnr", "sd"))
    elif method not in OURS:
        yield from ((metric, PRINTED[TNO][method][metric], 10) for metric in ("en", "sd"))


def main(methods: list[str]) -> None:
    _print_tables(methods)
    print()
    targets = Targets()
    for method in methods:
        for metric, theirs, allowed in _references(method):
            gap = 100 * abs(fuse_and_score(method, TNO).means[metric] / theirs - 1)
            targets.at_most(f"{method} on TNO: {metric}, % from the published", gap, allowed)
    targets.exit()


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]).difference(METHODS):
        sys.exit(f"the tables have no {', '.join(unknown)}, only {', '.join(METHODS)}")
    main(sys.argv[1:] or list(METHODS))
