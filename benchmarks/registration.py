"""How well the defaults align thermal and visible pictures: python -m benchmarks.registration

From each pair, a thermal sensor is made that has half the pixels along each side, sees 60 to 80%
of the width, is turned by up to 2 degrees, and in every other pair bends. Published pairs are
themselves some pixels apart. That part is measured first, on the same piece of the untouched pair,
and counts as the truth.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.common import Targets, data_set
from fusion._support.arrays import Bytes
from fusion.quality.health import check_scene
from fusion.scene.lining_up import Sight
from fusion.scene.preparation import Preparation, prepare_scene
from fusion.scene.registration.finding import refined
from fusion.scene.registration.geometry import about_centre, gaps_between, overlap_grid
from fusion.scene.scene import Alignment, Scene
from fusion.sources.resampling import Affine, Coordinates, Locate
from fusion.sources.source import Image
from fusion.sources.warps import Transform, Warp, lens_of, tangent_of
from fusion.tasks import INFRARED_VISIBLE

BEND = 0.05
CLOSE, FAR = 1 / 400, 1 / 100  # Of the width.
SETS = {
    "RoadScene": ("roadscene-test", "**/VIS*.jpg", "VIS", "IR"),
    "MSRS, day": ("people", "vi/*D.jpg", "/vi/", "/ir/"),
    "MSRS, night": ("people", "vi/*N.jpg", "/vi/", "/ir/"),
    "M3FD": ("people", "vi/m3fd*.jpg", "/vi/", "/ir/"),
}
TRAINING_SETS = {
    "RoadScene": ("roadscene-train", "VIS/*.jpg", "VIS", "IR"),
    "MSRS, day": ("msrs-train", "vi/*D.jpg", "/vi/", "/ir/"),
    "MSRS, night": ("msrs-train", "vi/*N.jpg", "/vi/", "/ir/"),
    "M3SVD": ("m3svd-train", "vi/*.jpg", "/vi/", "/ir/"),
}


class Trial(NamedTuple):
    error: float
    """As a share of the width. Four fifths of the overlap are nearer."""
    with_own_error: float
    is_doubted: bool
    seconds: float


def read_pairs(source: tuple[str, str, str, str], every: int) -> Iterator[tuple[Bytes, Bytes]]:
    name, pattern, ours, theirs = source
    folder = data_set(name)
    for path in sorted(folder.glob(pattern))[::every]:
        partner = f"{folder}" + f"/{path.relative_to(folder)}".replace(ours, theirs)
        yield _grey(Path(partner)), _grey(path)


def _grey(path: Path) -> Bytes:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.uint8)


def by_default(infrared: Bytes, visible: Bytes) -> Scene:
    return prepare_scene(INFRARED_VISIBLE, [infrared, visible], Preparation(register="auto"))


def seen_through(truth: Transform, plane: Bytes, shape: tuple[int, int]) -> Bytes:
    """What a sensor of that shape sees, each pixel the mean of four places."""
    wanted, back = (
        np.indices((2 * shape[0], 2 * shape[1]))[::-1] / 2 + 0.25,
        tangent_of(truth).inverse(),
    )
    aim = wanted
    for _ in range(4):  # A bend has no inverse in closed form.
        aim = aim + wanted - truth(*back(*aim))
    x, y = ((axis - 0.5).astype(np.float32) for axis in back(*aim))
    fine = cv2.remap(plane, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA))


def own_error(infrared: Bytes, visible: Bytes, corner: Coordinates, size: Coordinates) -> Locate:
    """From the visible to the untouched infrared, in a piece of it. None is found in some pairs."""
    (left, top), (cols, rows) = corner.round().astype(int), size.round().astype(int)
    piece, to_piece = infrared[top : top + rows, left : left + cols], Affine(c=-left, f=-top)
    scene = prepare_scene(INFRARED_VISIBLE, [piece, visible], Preparation(register=to_piece))
    sight = Sight.of(scene)
    found = refined([sight.pair], [sight.reduced(to_piece)], "auto")
    return to_piece.inverse() @ sight.enlarged(found).transform if found else Affine()


def planted_trial(
    infrared: Bytes, visible: Bytes, bend: float, random: np.random.Generator
) -> Trial:
    grid, whole = (visible.shape[0], visible.shape[1]), np.array(visible.shape[::-1])
    shape, share = (grid[0] // 2, grid[1] // 2), random.uniform(0.6, 0.8)
    corner = whole * (1 - share) * random.uniform(0.15, 0.85, 2)
    to_piece = Affine(a=1 / share, e=1 / share) @ Affine(c=-corner[0], f=-corner[1])
    turn = about_centre((1, 1), degrees=random.uniform(-2, 2))
    truth = Warp.of(turn @ (lens_of(grid).inverse() @ to_piece).matrix, bend, lens_of(shape))
    thermal = seen_through(truth, infrared, shape)

    started = time.process_time()
    scene = by_default(thermal, visible)
    seconds, found = time.process_time() - started, scene.calibration.transforms[0]
    lattice = overlap_grid(grid, shape, truth, 400)
    places = lattice.to_image(*np.indices(lattice.shape)[::-1] + 0.5)
    truths = truth(*own_error(infrared, visible, corner, whole * share)(*places)), truth(*places)
    errors = [np.percentile(np.hypot(*np.subtract(found(*places), each)), 80) for each in truths]
    is_doubted = bool({"misaligned", "unrelated"} & check_scene(scene, visible).doubts)
    error, with_own_error = np.array(errors) / truth.step / grid[1]
    return Trial(error, with_own_error, is_doubted, seconds)


def is_made_worse(infrared: Bytes, visible: Bytes) -> tuple[bool, bool]:
    """Whether it is moved; and whether the sources then share less information than before."""
    scene = by_default(infrared, visible)
    if scene.calibration.alignment is not Alignment.FOUND:
        return False, False
    window = scene.overview()
    moved, ours = window.planes[0][window.valid] * 255, visible[window.valid]
    transform = scene.calibration.transforms[0]
    is_far = (
        gaps_between(Affine(), transform, scene.shape, scene.shape).mean() > 0.05 * scene.shape[1]
    )
    return True, is_far or _shared(moved, ours) < _shared(infrared[window.valid], ours)


def _shared(first: Image, second: Image) -> float:
    """Mutual information, which the search knows nothing of."""
    joint = np.histogram2d(first, second, 32, [(0, 256)] * 2)[0] + 1e-9
    joint /= joint.sum()
    return float((joint * np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", action="store_true", help="use the sets for tuning")
    parser.add_argument("--every", type=int, default=1, help="take only every nth pair")
    options, random, targets = parser.parse_args(), np.random.default_rng(0), Targets()
    cv2.setNumThreads(1)
    trials, untouched, strangers = list[Trial](), list[tuple[bool, bool]](), list[bool]()
    print(f"{'':<12} pairs  close  doubted  median error at 640 px, and with its own  seconds")
    for name, source in (TRAINING_SETS if options.training else SETS).items():
        pairs = list(read_pairs(source, options.every))
        own = [planted_trial(*pair, BEND * (n % 2), random) for n, pair in enumerate(pairs)]
        errors, with_own, doubted, seconds = np.transpose(own)
        print(
            f"{name:<12} {len(own):>5} {(errors <= CLOSE).sum():>6} {doubted.sum():>8.0f}"
            f" {640 * np.median(errors):>23.2f} {640 * np.median(with_own):>17.2f}"
            f" {seconds.mean():>8.2f}"
        )
        trials += own
        untouched += [is_made_worse(*pair) for pair in pairs]
        for number in range(0, len(pairs), 6):
            infrared, visible = pairs[number][0], pairs[number - len(pairs) // 2][1]
            stranger = by_default(infrared[::2, ::2], visible)
            strangers.append(stranger.calibration.alignment is not Alignment.UNSURE)

    moved, worse = np.mean(untouched, axis=0)
    print(f"\nOf {len(untouched)} untouched pairs, {moved:.1%} are moved.")
    targets.at_least(
        "share within 1/400 of the width", sum(t.error <= CLOSE for t in trials) / len(trials), 0.9
    )
    silent = sum(trial.error > FAR and not trial.is_doubted for trial in trials)
    targets.at_most("over 1/100 off, without a doubt", silent, 0)
    targets.at_most("share of untouched pairs made worse", worse, 0.02)
    targets.at_most(f"taken as aligned, of {len(strangers)} unrelated pairs", sum(strangers), 0)
    targets.exit()


if __name__ == "__main__":
    main()
