"""Planning a huge archive: `python -m benchmarks.planning [SCENES]`, a million by default.

Both listings are made up on the fly, with keys and ETags as long as real ones. The table is real,
and on disk. One scene in a hundred has a source that changed.
"""

import argparse
import hashlib
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.common import Targets
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.fusing import plan_fusing
from pipelines.fuse.job import make_plan
from pipelines.fuse.worker import SceneWorker
from pipelines.output.ledger.claims import image_key
from pipelines.output.ledger.ledger import TABLE_KEY
from pipelines.output.ledger.table import Row, to_parquet, to_table
from pipelines.output.output import Output
from pipelines.plan.plan import Plan, Work
from pipelines.storage import LocalStore, Store, Stored

_ROWS_AT_ONCE = 50_000
_PICTURE_BYTES = 400_000


def _place(number: int) -> tuple[str, str]:
    return f"camera{number % 50:02}/2026-{number // 5000:03}", f"frame_{number:07}"


def _stored(content: str) -> Stored:
    etag = hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()
    return Stored(etag, _PICTURE_BYTES + len(content))


@dataclass(frozen=True)
class _Sources(LocalStore):
    scenes: int = 0
    is_tonight: bool = False

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        for number in range(self.scenes):
            day, frame = _place(number)
            edit = "edited" if self.is_tonight and number % 100 == 0 else ""
            for key in (f"{day}/ir/{frame}.png", f"{day}/vis/{frame}.jpg"):
                yield key, _stored(key + edit)


@dataclass(frozen=True)
class _Results(LocalStore):
    scenes: int = 0

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        yield from super()._walk(folder)
        for number in range(0 if folder else self.scenes):
            key = image_key("/".join(_place(number)), "sr", ".png")
            yield key, _stored(key)


def _plan(folder: str, scenes: int, *, is_tonight: bool) -> tuple[Plan, Output]:
    class Config(FuseConfig):
        @property
        def input_store(self) -> Store:
            return _Sources(self.input, scenes=scenes, is_tonight=is_tonight)

        @property
        def output_store(self) -> Store:
            return _Results(self.output, scenes=scenes if is_tonight else 0)

    config = Config(input=f"{folder}/in", output=f"{folder}/out", method=("sr",))
    output = Output(config)
    return make_plan(plan_fusing, output), output


def write_last_night(folder: str, scenes: int) -> None:
    (plan, output), random = _plan(folder, scenes, is_tonight=False), np.random.default_rng(0)
    maker, metrics = SceneWorker.of(plan, output), output.summary.metrics

    def row(work: Work) -> Row:
        key = image_key(work.scene.name, "sr", ".png")
        image = {"output": key, "output_version": _stored(key).version}
        figures = dict(zip(("seconds", *metrics), random.random(len(metrics) + 1), strict=True))
        facts = {"width": 640, "height": 512, "scored": metrics}
        return maker.row(work.scene, work.steps[0]) | image | facts | figures

    parts = (plan.stale[n : n + _ROWS_AT_ONCE] for n in range(0, scenes, _ROWS_AT_ONCE))
    table = pa.concat_tables(to_table([row(work) for work in part]) for part in parts)
    output.store.publish(TABLE_KEY, to_parquet(table, {}))


def plan_tonight(folder: str, scenes: int) -> tuple[float, float]:
    """Seconds, and the peak of this process's memory in GB."""
    started = time.perf_counter()
    summary = _plan(folder, scenes, is_tonight=True)[1].summary
    seconds = time.perf_counter() - started
    print(f"{summary.current:,} current, stale {summary.stale}; seconds {summary.seconds}")
    assert summary.stale == {"sources changed": len(range(0, scenes, 100))}
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def listing_seconds(scenes: int) -> float:
    """What making up the listings takes. It is part of every release's time."""
    started = time.perf_counter()
    for store in (_Sources("", scenes=scenes), _Results("no such folder", scenes=scenes)):
        deque(store.walk(), maxlen=0)
    return time.perf_counter() - started


def figures_of(checkout: Path, scenes: int) -> tuple[float, float]:
    """As another release's own benchmark prints them."""
    command = [sys.executable, "-m", "benchmarks.planning", str(scenes)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    printed = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    seconds, gigabytes = map(float, re.findall(r"(\S+) +target", printed.stdout)[:2])
    return seconds, gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--against", type=Path, help="a checkout of release 0.1, to run as well")
    options, targets = parser.parse_args(), Targets()
    scenes = options.scenes
    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes:
        fresh_processes.submit(write_last_night, folder, scenes).result()
        seconds, gigabytes = fresh_processes.submit(plan_tonight, folder, scenes).result()
    print(f"making up the listings alone takes {listing_seconds(scenes):.1f} s")
    targets.at_most(f"planning {scenes:,} scenes, s", seconds, 20)
    targets.at_most("its peak memory, GB", gigabytes, 1)
    if options.against:
        their_seconds, their_gigabytes = figures_of(options.against, scenes)
        print(f"the other release takes {their_seconds:.1f} s and {their_gigabytes:.2f} GB")
        targets.at_most("time, as a share of the other release's", seconds / their_seconds, 0.25)
        targets.at_most("memory, likewise", gigabytes / their_gigabytes, 0.5)
    targets.exit()


if __name__ == "__main__":
    main()
