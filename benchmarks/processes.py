"""Running the archive job on a local Ray of two CPUs, and watching its processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Job(NamedTuple):
    seconds: float
    """From the command to its exit, Ray's start included."""
    driver: int
    largest_process: int
    largest_worker: int
    """Bytes of a Ray worker and its child together."""
    worker_seconds: list[float]
    """The processor time of each process that fused."""


def watch_job(*arguments: str) -> Job:
    started, driver, largest_process, largest_worker = time.perf_counter(), 0, 0, 0
    worker_seconds: dict[int, float] = {}
    job = psutil.Popen(
        [sys.executable, "jobs/fuse_archive.py", *arguments],
        env=os.environ | {"RAY_ADDRESS": "local"},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]),
    )
    while job.poll() is None:
        with suppress(psutil.Error):
            family = [job, *job.children(recursive=True)]
            resident = {process: process.memory_info().rss for process in family}
            driver = max(driver, resident[job])
            largest_process = max(largest_process, *resident.values())
            for child in family:
                if "isolation" in " ".join(child.cmdline()):
                    worker_seconds[child.pid] = sum(child.cpu_times()[:2])
                    together = resident[child] + resident.get(child.parent(), 0)
                    largest_worker = max(largest_worker, together)
        with suppress(psutil.TimeoutExpired):
            job.wait(0.5)
    if job.returncode:
        sys.exit("the job failed")
    seconds = time.perf_counter() - started
    return Job(seconds, driver, largest_process, largest_worker, list(worker_seconds.values()))
