"""SPAMS at its best.

The OpenBLAS that it ships misjudges some processors, and reads `OPENBLAS_CORETYPE` only as it is
loaded. So each core type is timed in a process of its own, and the fastest counts.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import best_seconds

_CORE_TYPES = ("", "Haswell", "Zen", "SkylakeX")


class Timing(NamedTuple):
    seconds: float
    mean_residual: float


def time_spams(patches: NDArray[np.float32], atoms: NDArray[np.float32], max_atoms: int) -> Timing:
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder) / "problem.npz"
        np.savez(problem, patches=patches, atoms=atoms)
        for core_type in _CORE_TYPES:
            environment = os.environ | ({"OPENBLAS_CORETYPE": core_type} if core_type else {})
            command = [sys.executable, "-m", __name__, str(problem), str(max_atoms)]
            child = subprocess.run(command, env=environment, capture_output=True, text=True)
            if child.returncode == 0:  # A core type that the processor lacks kills the process.
                timings.append(Timing(*map(float, child.stdout.split())))
    if not timings:
        sys.exit(f"SPAMS did not run (pip install spams-bin): {child.stderr}")
    return min(timings)


def _main(problem: str, max_atoms: str) -> None:
    import spams

    with np.load(problem) as arrays:
        signals, columns = arrays["patches"].T, arrays["atoms"].T
    options = {"L": int(max_atoms), "eps": 0.0, "numThreads": 1}
    residuals = signals - columns @ spams.omp(signals, columns, **options)
    seconds = best_seconds(lambda: spams.omp(signals, columns, **options))
    print(seconds, np.linalg.norm(residuals, axis=0).mean(dtype=float))


if __name__ == "__main__":
    _main(*sys.argv[1:])
