"""What the benchmarks share: the data sets, a clock, and a verdict on each target."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from fusion.scene.scene import Scene
from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from pipelines.scenes.media import open_scene


def data_set(name: str) -> Path:
    if "NIGHTFUSE_SHARED" not in os.environ:
        print("Skipped: set NIGHTFUSE_SHARED to the folder that holds the data sets, in data/.")
        sys.exit(0)
    return Path(os.environ["NIGHTFUSE_SHARED"]).resolve() / "data" / name


def read_scenes(name: str, task: str = "infrared-visible", only: str = "*") -> Iterator[Scene]:
    """As they were published, so that figures compare with those of the papers."""
    config = ArchiveConfig(
        input=str(data_set(name)), output=os.devnull, task=task, only=(only,), registration=None
    )
    archive = open_archive(config)
    return (open_scene(files, archive.store).scene() for files in archive.scenes)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of several runs, so that a first run's compiling is left out."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


class Targets:
    """Prints each figure beside its target, and exits with 1 if any was missed."""

    def __init__(self) -> None:
        self.missed = 0

    def at_least(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f">= {target:.4g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f"<= {target:.4g}", value <= target)

    def exit(self) -> None:
        sys.exit(bool(self.missed))

    def _report(self, name: str, value: float, target: str, is_met: bool) -> None:
        self.missed += not is_met
        print(f"{name:<58} {value:>9.4g}  target {target:<8} {'ok' if is_met else 'MISSED'}")
