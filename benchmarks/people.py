"""Whether labelled people stay in sight, and a detector finds them: `python -m benchmarks.people`.

The detector needs the extra `people`, and about two minutes of one core for each row of its table.
"""

import argparse
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import fusion
from benchmarks.common import Targets, data_set
from fusion.engine.eight_bit import luminance_of_bytes
from fusion.quality.metrics.bodies import LOST_BELOW, Body, in_lab

if TYPE_CHECKING:
    from benchmarks.detector import Detector

Boxes = NDArray[np.floating]
"""A row for each box, ending in its centre's x and y, its width and its height."""

METHOD = "learned-pyramid"
RIVALS = ("visible", "infrared", "average", "aaf")
PARTS = {"M3FD": "m3fd", "MSRS": "msrs", "all": ""}
LEAST_OVERLAP = 0.5
DAY = 60  # The least mean level of a visible picture by day.
RECOLOURED = 10  # Units of Lab chroma.


def average_precision(guesses: Sequence[Boxes], truths: Sequence[Boxes]) -> float:
    """The area under the envelope of precision against recall, as PASCAL VOC has it since 2010.

    Both hold one array for each picture. A guess begins with its confidence.
    """
    hits = np.concatenate(list(map(_hits, guesses, truths)))
    hits = hits[np.argsort(-np.concatenate(guesses)[:, 0], kind="stable")]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[hits].sum() / sum(map(len, truths)))


def _hits(guesses: Boxes, people: Boxes) -> NDArray[np.bool_]:
    """Each person counts for the surest guess that fits them best, and for no other."""
    hits, found = np.zeros(len(guesses), bool), set()
    for guess in np.argsort(-guesses[:, 0]):
        overlaps = _overlaps(guesses[guess, 1:], people)
        if overlaps.max(initial=0) >= LEAST_OVERLAP and overlaps.argmax() not in found:
            hits[guess] = True
            found.add(overlaps.argmax())
    return hits


def _overlaps(box: Boxes, others: Boxes) -> NDArray[np.floating]:
    """Intersection over union."""
    low = np.maximum(box[:2] - box[2:] / 2, others[:, :2] - others[:, 2:] / 2)
    high = np.minimum(box[:2] + box[2:] / 2, others[:, :2] + others[:, 2:] / 2)
    shared = (high - low).clip(0).prod(1)
    return shared / (box[2:].prod() + others[:, 2:].prod(1) - shared)


def _true_people(scene: str) -> Boxes:
    labels = np.loadtxt(data_set("people") / "labels" / f"{scene}.txt", ndmin=2)
    return labels[labels[:, 0] == 0, 1:]


def _picture(scene: str, shown: str) -> NDArray[np.uint8]:
    sources = {
        role: np.asarray(Image.open(data_set("people") / folder / f"{scene}.jpg"))
        for role, folder in (("infrared", "ir"), ("visible", "vi"))
    }
    return sources[shown] if shown in sources else fusion.fuse([*sources.values()], method=shown)


def _bodies(scene: str, infrared: NDArray[np.uint8]) -> list[Body]:
    people, size = _true_people(scene), infrared.shape[::-1]
    corners = ((people[:, :2] + side * people[:, 2:]).clip(0, 1) * size for side in (-0.5, 0.5))
    boxes = np.hstack([*corners]).round().astype(int).tolist()
    found = (
        Body.within(np.s_[top:bottom, left:right], infrared) for left, top, right, bottom in boxes
    )
    return list(filter(None, found))


def in_sight(method: str, scenes: Sequence[str]) -> dict[str, float]:
    """The people lost, the pixels recoloured, and what the visible's colour does to luminance."""
    lost, changes = defaultdict[str, list[bool]](list), defaultdict[str, list[float]](list)
    for scene in scenes:
        heat, visible = _picture(scene, "infrared"), _picture(scene, "visible")
        heat, grey = (luminance_of_bytes(np.atleast_3d(each)) for each in (heat, visible))
        in_colour, in_grey = (fusion.fuse([heat, each], method=method) for each in (visible, grey))
        when = "by day" if grey.mean() >= DAY else "at night"
        for kind, fused in (("colour", in_colour), ("grey", in_grey)):
            lost[f"people lost {when}, in {kind}"] += [
                body.share_kept(heat, fused) < LOST_BELOW for body in _bodies(scene, heat)
            ]
        moved = np.linalg.norm((in_lab(in_colour) - in_lab(visible))[..., 1:], axis=2)
        changes[f"recoloured {when}, in the median scene"].append(np.mean(moved > RECOLOURED))
        step = np.abs(luminance_of_bytes(in_colour).astype(int) - in_grey)
        changes["levels from grey to colour, in the median"].append(np.median(step))
    shares = {f"{name}, of {len(each)}": float(np.mean(each)) for name, each in lost.items()}
    return shares | {name: float(np.median(each)) for name, each in changes.items()}


@cache
def _detector() -> "Detector":
    from benchmarks.detector import Detector

    return Detector()


def _guesses(picture: NDArray[np.uint8], kept: Path) -> Boxes:
    path = kept / f"{hashlib.sha256(picture.tobytes()).hexdigest()}.npy"
    if not path.exists():
        np.save(path, _detector().find_people(picture))
    return np.load(path)


def measure(shown: str, scenes: Sequence[str], kept: Path) -> dict[str, float]:
    guesses = {scene: _guesses(_picture(scene, shown), kept) for scene in scenes}
    parts = {part: [s for s in scenes if s.startswith(start)] for part, start in PARTS.items()}
    return {
        part: average_precision([guesses[s] for s in chosen], list(map(_true_people, chosen)))
        for part, chosen in parts.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivals", nargs="*", default=RIVALS, help="the detector's other rows")
    parser.add_argument("--no-detector", action="store_true", help="measure only the contrast")
    parser.add_argument("--every", type=int, default=1, help="take every n-th scene only")
    parser.add_argument("--keep", type=Path, help="a folder that keeps boxes from run to run")
    options = parser.parse_args()
    scenes = sorted(path.stem for path in (data_set("people") / "ir").iterdir())[:: options.every]

    targets = Targets()
    most = {"people lost": 0.03, "recoloured": 0.05, "levels": 6}
    for name, value in sorted(in_sight(METHOD, scenes).items()):
        targets.at_most(name, value, next(most[start] for start in most if name.startswith(start)))
    if options.no_detector:
        targets.exit()

    print(f"{'average precision':<20}" + "".join(f"{part:>8}" for part in PARTS))
    overall = {}
    with tempfile.TemporaryDirectory() as scratch:
        kept = options.keep or Path(scratch)
        kept.mkdir(parents=True, exist_ok=True)
        for shown in dict.fromkeys([*options.rivals, METHOD]):
            row = measure(shown, scenes, kept)
            print(f"{shown:<20}" + "".join(f"{value:>8.3f}" for value in row.values()), flush=True)
            overall[shown] = row["all"]

    targets.at_least(f"average precision of {METHOD}", overall[METHOD], 0.51)
    targets.exit()


if __name__ == "__main__":
    main()
