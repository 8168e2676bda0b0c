"""Many small pairs from MinIO to MinIO: `python -m benchmarks.many_scenes [FEW MANY]`.

The pairs are 64 pixels a side, so that all the time goes to what surrounds fusion.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import Targets
from benchmarks.minio import BUCKET, minio, requests_so_far
from benchmarks.processes import Job, watch_job
from pipelines.storage import Store

_FEW_REQUESTS = 5


def make_archive(archive: Store, scenes: int) -> None:
    def write(number: int) -> None:
        noise = np.random.default_rng(number).integers(0, 256, (2, 16, 16), np.uint8)
        for role, pixels in zip(("ir", "vis"), noise, strict=True):
            picture = cv2.imencode(".png", cv2.resize(pixels, (64, 64)))[1].tobytes()
            archive.publish(f"{number // 1000:02}/{role}/{number:05}.png", picture)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(scenes)))


def two_nights(scenes: int, targets: Targets) -> Job:
    arguments = f"{BUCKET}/{scenes}/in", f"{BUCKET}/{scenes}/out", "--method=sr"
    make_archive(Store.at(arguments[0]), scenes)
    before = requests_so_far()
    job = watch_job(*arguments)
    between = requests_so_far()
    idle = watch_job(*arguments)
    idle_requests = requests_so_far() - between
    print(f"{scenes:,} pairs: {job.seconds:.0f} s, {dict(between - before)}")
    print(f"  largest process {job.largest_process / 1e9:.2f} GB, driver {job.driver / 1e9:.2f} GB")
    print(f"  the idle rerun: {idle.seconds:.1f} s, {dict(idle_requests)}")
    assert idle_requests.pop("listobjectsv2") > 0
    targets.at_most("  requests for each scene", (between - before).total() / scenes, 4)
    targets.at_most("  idle requests other than listings", idle_requests.total(), _FEW_REQUESTS)
    return job


def main(few: int = 2000, many: int = 20_000) -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder, minio(Path(folder)):
        small, large = two_nights(few, targets), two_nights(many, targets)
    targets.at_most("time, many over few", large.seconds / small.seconds, many / few)
    targets.at_most("the driver's memory, many over few", large.driver / small.driver, many / few)
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
