"""Eight pairs, from the command to the report: `python -m benchmarks.small_run CHECKOUT`.

The peer is the same command in CHECKOUT, which holds release 0.2.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from benchmarks.common import Targets
from jobs.demo_scenes import demo_scenes
from pipelines.cluster.session import PRODUCT_ROOT

_REPEATS = 4  # The first compiles.


def seconds_of_command(checkout: Path, archive: Path, output: Path) -> float:
    command = [sys.executable, f"{checkout}/nightfuse.py", "fuse", str(archive), str(output)]
    alone = {"RAY_ADDRESS": "local", "PYTHONPATH": str(checkout)}
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | alone, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - started
    assert len(list(output.glob("fused/*/*"))) == 8
    assert (output / "report.html").exists()
    return seconds


def main(release: Path) -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        archive = Path(name, "in")
        for scene, infrared, visible in demo_scenes():
            for role, image in (("ir", infrared), ("vis", visible[..., ::-1])):
                (archive / role).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(f"{archive}/{role}/{scene}.png", cv2.resize(image, (640, 480)))
        runs = [
            seconds_of_command(checkout, archive, Path(name, f"out{number}"))
            for number, checkout in enumerate([release, PRODUCT_ROOT] * _REPEATS)
        ]
    theirs, ours = min(runs[::2]), min(runs[1::2])
    print(f"eight pairs of 640x480: {ours:.1f} s, and {theirs:.1f} s in {release}")
    targets.at_least("times as fast as the release", theirs / ours, 3)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
