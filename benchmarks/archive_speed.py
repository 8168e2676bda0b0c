"""The job on 2 CPUs, beside a plain loop on one: `python -m benchmarks.archive_speed [MINUTES]`.

The archive is copies of the TNO pairs, as many as keep the loop busy for MINUTES (default 5).
"""

import math
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import Targets, data_set
from benchmarks.processes import watch_job
from fusion.catalogue import create_method
from fusion.quality.metrics import DEFAULT_METRICS
from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from pipelines.scenes.interface import Request
from pipelines.scenes.media import open_scene
from pipelines.storage import Store


def plain_loop(archive: Path, output: Path, metrics: tuple[str, ...]) -> float:
    """Read, fuse, score and write, with no Ray and no ledger."""
    started = time.perf_counter()
    found = open_archive(ArchiveConfig(input=str(archive), output=str(output)))
    request = Request("sr", create_method("sr", found.options.task, {}), None, metrics)
    output.mkdir(exist_ok=True)
    for number, files in enumerate(found.scenes):
        file = open_scene(files, found.store).rendering(request).render(output).file
        Store.at(output).publish_file(f"{number}{file.suffix}", file)
    return time.perf_counter() - started


def main(minutes: float = 5) -> None:
    targets, tno = Targets(), data_set("tno-test")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scored, bare = (
            min(plain_loop(tno, folder / "loop", metrics) for _ in range(2))
            for metrics in (DEFAULT_METRICS, ())
        )
        targets.at_most("metrics, over reading, fusing and writing", scored / bare - 1, 1)

        copies, archive = math.ceil(1.03 * 60 * minutes / scored), folder / "archive"
        for copy in range(copies):
            shutil.copytree(tno, archive / f"copy{copy}", copy_function=os.symlink)
        loop_seconds = plain_loop(archive, folder / "loop", DEFAULT_METRICS)
        arguments = str(archive), str(folder / "job"), "--method=sr"
        job = watch_job(*arguments)
        print(f"{38 * copies} scenes: the loop {loop_seconds:.0f} s, the job {job.seconds:.0f} s")
        targets.at_least(
            "the job on 2 CPUs, times the loop on one", loop_seconds / job.seconds, 1.6
        )
        targets.at_most("the largest worker with its child, GB", job.largest_worker / 1e9, 1)
        targets.at_most("a run with nothing to do, s", watch_job(*arguments).seconds, 3)
    targets.exit()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
