"""How often registration is sure, and how often it is then wrong: python -m benchmarks.registration

RoadScene's own pairs are aligned only to a pixel or two. So each result is compared with the
planted transform, and also with that transform on top of what is found in the untouched pair.
"""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import Targets, data_set
from fusion.method import Plane
from fusion.scene.registration import Found, Kind, find_transform
from fusion.scene.registration.geometry import Matrix, about_centre, distance, translation

Plant = Callable[[tuple[int, int], np.random.Generator], Matrix]
WRONG_PIXELS = 8
EVERY_NTH_PAIR = 3


def shifted(shape: tuple[int, int], random: np.random.Generator) -> Matrix:
    return translation(5, -3)


def misaligned(shape: tuple[int, int], random: np.random.Generator) -> Matrix:
    stretch = np.diag([1, random.uniform(0.97, 1.03), 1])
    turn = about_centre(shape, random.uniform(0.9, 1.1), random.uniform(-5, 5))
    return translation(*random.uniform(-20, 20, 2)) @ turn @ stretch


def zoomed(shape: tuple[int, int], random: np.random.Generator) -> Matrix:
    turn = about_centre(shape, random.uniform(1.3, 2.5), random.uniform(-2, 2))
    return translation(*random.uniform(-20, 20, 2)) @ turn


STUDIES: list[tuple[str, Kind, Plant]] = [
    ("shift of (5, -3)", "shift", shifted),
    ("5 degrees, 10% of scale, 20 px", "affine", misaligned),
    ("scale of 1.3 to 2.5", "affine", zoomed),
]


def read_plane(path: Path) -> Plane:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)


def road_pairs() -> Iterator[tuple[Plane, Plane]]:
    folder = data_set("roadscene-train")
    for path in sorted(folder.glob("VIS/*.jpg"))[::EVERY_NTH_PAIR]:
        yield read_plane(path), read_plane(folder / "IR" / path.name.replace("VIS", "IR"))


def find(fixed: Plane, moving: Plane, kind: Kind) -> Found:
    return find_transform(fixed, moving, np.ones(fixed.shape, bool), kind)


def square(found: Found) -> Matrix:
    return np.vstack([found.matrix, [0, 0, 1]])


def moved(plane: Plane, matrix: Matrix) -> Plane:
    size = plane.shape[::-1]
    warped = cv2.warpAffine(plane, matrix[:2], size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.float32)


def error(found: Found, truth: Matrix, shape: tuple[int, int]) -> float:
    """In pixels of the fixed image, over the moving one."""
    return distance(np.linalg.inv(square(found)), np.linalg.inv(truth), shape)


def study_planted(pairs: list[tuple[Plane, Plane]], targets: Targets) -> None:
    untouched = {kind: [find(*pair, kind) for pair in pairs] for kind in {s[1] for s in STUDIES}}
    for name, kind, plant in STUDIES:
        random, errors, started = np.random.default_rng(0), [], time.process_time()
        for (visible, infrared), own in zip(pairs, untouched[kind], strict=True):
            shape = visible.shape[0], visible.shape[1]
            truth = plant(shape, random)
            found = find(visible, moved(infrared, truth), kind)
            if found.is_sure:
                errors.append(
                    (error(found, truth, shape), error(found, truth @ square(own), shape))
                )
        seconds = (time.process_time() - started) / len(pairs)
        print(f"\n{name}: sure of {len(errors)} in {len(pairs)}, {seconds:.2f} s a pair")
        for truth_name, column in zip(
            ("planted", "planted and own"), np.transpose(errors), strict=True
        ):
            print(
                f"  against {truth_name}: median {np.median(column):.2f}, max {max(column):.2f} px"
            )
        wrong = sum(planted > WRONG_PIXELS for planted, _ in errors)
        targets.at_most(f"  sure, and over {WRONG_PIXELS} px off", wrong, len(pairs) // 50)


def study_unrelated(pairs: list[tuple[Plane, Plane]], targets: Targets) -> None:
    print()
    strangers = [
        (visible, np.asarray(cv2.resize(infrared, visible.shape[::-1]), np.float32))
        for (visible, _), (_, infrared) in zip(pairs, pairs[7:] + pairs[:7], strict=True)
    ]
    kind: Kind
    for kind in ("shift", "affine"):
        sure = sum(find(*pair, kind).is_sure for pair in strangers)
        targets.at_most(f"{kind}: sure, of {len(strangers)} unrelated pairs", sure, 0)


def study_focus_stack(targets: Targets) -> None:
    """There is no truth, but two steps through the stack should agree with one double step."""
    frames = [read_plane(path) for path in sorted(data_set("focus-stack-pcb").glob("*/pcb_*"))]
    started = time.process_time()
    steps = [find(*neighbours, "affine") for neighbours in pairwise(frames)]
    print(f"\nfocus stack: {(time.process_time() - started) / len(steps):.2f} s a pair")
    shape = frames[0].shape[0], frames[0].shape[1]
    gaps = [
        error(
            find(frames[index], frames[index + 2], "affine"), square(second) @ square(first), shape
        )
        for index, (first, second) in enumerate(pairwise(steps))
    ]
    targets.at_least("  neighbours that are sure", sum(step.is_sure for step in steps), len(steps))
    targets.at_most("  two steps against a double step: median px", float(np.median(gaps)), 1)


def main() -> None:
    cv2.setNumThreads(1)
    pairs, targets = list(road_pairs()), Targets()
    study_planted(pairs, targets)
    study_unrelated(pairs, targets)
    study_focus_stack(targets)
    targets.exit()


if __name__ == "__main__":
    main()
