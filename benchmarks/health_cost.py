"""What the checks add to a default run's processor time: python -m benchmarks.health_cost

A run here is reading, fusing by the task's default method, writing and scoring, in one process.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.common import Targets, data_set
from fusion.quality.health import ClipWatch, check_scene
from pipelines.cluster import no_progress
from pipelines.config.jobs import SceneConfig
from pipelines.fuse.single_scene import fuse_files

MOST_ADDED = 0.1

SCENES = [
    ("infrared-visible", "roadscene-test", ["**/IR1.jpg", "**/VIS1.jpg"], ".png"),
    ("infrared-visible", "msrs", ["ir/*N.png", "vi/*N.png"], ".png"),
    ("infrared-visible", "m3fd", ["IR/*", "VIS/*"], ".png"),
    ("infrared-visible", "m3svd-video", ["**/infrared*/*.mp4", "**/visible*/*.mp4"], ".mp4"),
    ("multi-focus", "lytro", ["*01-A.jpg", "*01-B.jpg"], ".png"),
    ("multi-exposure", "exposure-pairs", ["**/Lighthouse_[aA].*", "**/Lighthouse_[bB].*"], ".png"),
    ("medical", "harvard-medical", ["PET-MRI/MRI/*", "PET-MRI/PET/*"], ".png"),
    ("pansharpen", "pansharpen-4x", ["**/pan.tif", "**/ms.tif"], ".tif"),
    ("pansharpen", "pansharpen-landsat", ["**/pan_*.tif", "**/ms_*.tif"], ".tif"),
    (
        "sar-optical",
        "ssl4eo-sar-optical",
        ["**/VV.tif", "**/B4.tif", "**/B3.tif", "**/B2.tif"],
        ".tif",
    ),
]


def added_share(run: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The checks' seconds in one run, and those as a share of all else."""
    checking = []

    def timed(work: Callable[..., Any]) -> Callable[..., Any]:
        def timed_work(*arguments: Any) -> Any:
            started = time.process_time()
            result = work(*arguments)
            checking.append(time.process_time() - started)
            return result

        return timed_work

    started = time.process_time()
    with (
        patch("pipelines.scenes.stills.tiles.check_scene", timed(check_scene)),
        patch.object(ClipWatch, "see", timed(ClipWatch.see)),
        patch.object(ClipWatch, "notes", timed(ClipWatch.notes)),
    ):
        for _ in range(repeats):
            run()
    if not checking:
        raise RuntimeError("no check was timed: they are called from somewhere else now")
    return sum(checking) / repeats, sum(checking) / (time.process_time() - started - sum(checking))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only sets with this in their name")
    only, targets = parser.parse_args().only, Targets()
    with tempfile.TemporaryDirectory() as folder:
        for task, name, patterns, suffix in (scene for scene in SCENES if only in scene[1]):
            files = [str(min(data_set(name).glob(pattern))) for pattern in patterns]
            output, config = str(Path(folder) / f"result{suffix}"), SceneConfig(task=task)
            run = partial(fuse_files, files, output, config, no_progress)
            if is_still := suffix != ".mp4":
                run()  # Kernels and models are loaded once for a whole night.
            seconds, share = added_share(run, repeats=5 if is_still else 1)
            targets.at_most(f"{task}, {name}: {1000 * seconds:.1f} ms", share, MOST_ADDED)
    targets.exit()


if __name__ == "__main__":
    main()
