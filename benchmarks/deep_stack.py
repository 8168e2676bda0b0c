"""Peak memory of fusing stacks of 20 and of 300 files: python -m benchmarks.deep_stack"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.common import Targets

SIDE, SHALLOW = 1024, 20
MOST_GROWTH = 1.5
_BLURS = 8


def write_stack(folder: Path, frames: int) -> list[Path]:
    """Colour JPEGs in which a strip of focus moves across a photograph."""
    sharp = cv2.resize(load_sample_images().images[0], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    blurred = np.stack([cv2.GaussianBlur(sharp, (0, 0), 0.01 + n) for n in range(_BLURS)])
    files, rows = [folder / f"f{number}.jpg" for number in range(frames)], np.arange(SIDE)
    for focus, file in zip(np.linspace(0, SIDE, frames), files, strict=True):
        blurs = np.minimum(np.abs(rows - focus) // 32, _BLURS - 1).astype(int)
        cv2.imwrite(str(file), blurred[blurs, rows])
    return files


def fuse_stack(frames: int, flags: list[str]) -> tuple[float, float]:
    """The command's peak resident MB, and its processor seconds."""
    with tempfile.TemporaryDirectory() as folder:
        files = map(str, write_stack(Path(folder), frames))
        command = [sys.executable, "-m", "nightfuse", "scene", *files, "-o", f"{folder}/fused.png"]
        job = subprocess.Popen(
            [*command, "--task", "multi-focus", *flags], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("the command failed")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the command.")
    parser.add_argument("--frames", type=int, default=300)
    (options, flags), targets, peaks = parser.parse_known_args(), Targets(), []
    for frames in (SHALLOW, options.frames):
        peak, seconds = fuse_stack(frames, flags)
        print(f"{frames} frames of {SIDE}x{SIDE}: {peak:.0f} MB, {seconds:.1f} s")
        peaks.append(peak)
    targets.at_most(f"memory, against {SHALLOW} frames", peaks[1] / peaks[0], MOST_GROWTH)
    targets.exit()


if __name__ == "__main__":
    main()
