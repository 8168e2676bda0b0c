"""Pan-sharpening a made scene from S3 to S3: `python -m benchmarks.large_scene [SIDE...]`.

It starts MinIO and a local Ray. `gram-schmidt` is also timed from disk to disk, beside
gdal_pansharpen writing a COG with the same options on as many threads.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks.common import Targets
from benchmarks.minio import BUCKET, minio
from benchmarks.processes import watch_job
from fusion.tiles import cut_tiles, shape_of
from pipelines.storage import Store

RATIO, BANDS, BLOCK = 4, 4, 1024
COG_OPTIONS = {"compress": "deflate", "level": 1, "predictor": "yes", "resampling": "average"}


def make_scene(folder: Path, side: int) -> None:
    """Ground with structure at several scales, as 11-bit counts in tiled GeoTIFFs."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(BLOCK, BLOCK, BANDS)).astype(np.float32)
    fields = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1, 4, 16))
    ground = 700 + 250 * fields @ (0.3 * np.eye(BANDS) + 0.2).astype(np.float32)
    coarse = cv2.resize(
        cv2.GaussianBlur(ground, (0, 0), 1.6),
        None,
        fx=1 / RATIO,
        fy=1 / RATIO,
        interpolation=cv2.INTER_AREA,
    )
    for name, pixels, size in (("pan", ground.mean(axis=2)[..., None], 1), ("ms", coarse, RATIO)):
        block, length = np.clip(pixels, 1, 2047).astype(np.uint16).transpose(2, 0, 1), side // size
        profile = {"width": length, "height": length, "count": len(block), "dtype": "uint16"}
        place = {"crs": "EPSG:32633", "transform": from_origin(5e5, 4e6, size, size)}
        with rasterio.open(folder / f"{name}.tif", "w", tiled=True, **profile, **place) as raster:
            for region, _ in cut_tiles((length, length), BLOCK // size):
                rows, cols = shape_of(region)
                raster.write(block[:, :rows, :cols], window=Window.from_slices(*region))


def through_s3(scene: Path, side: int, targets: Targets) -> None:
    archive = Store.at(f"{BUCKET}/{side}/in")
    for file in scene.iterdir():
        archive.publish_file(file.name, file)
    job = watch_job(archive.url, f"{BUCKET}/{side}/out", "--task=pansharpen")
    shares = ", ".join(f"{seconds:.0f}" for seconds in job.worker_seconds)
    print(f"{side} a side, S3 to S3, with metrics: {job.seconds:.1f} s; by worker, CPU s: {shares}")
    targets.at_most("  the largest process, GB", job.largest_process / 1e9, 1.5)


def beside_gdal(scene: Path, folder: Path, targets: Targets) -> None:
    flags = ["--task=pansharpen", "--method=gram-schmidt", "--metrics=none"]
    job = watch_job(str(scene), str(folder / "ours"), *flags).seconds
    sources = [scene / "pan.tif", scene / "ms.tif"]
    alone = _seconds_of("nightfuse", "scene", *sources, "-o", folder / "alone.tif", *flags)
    options = [
        f"{key.upper()}={value}" for key, value in (COG_OPTIONS | {"num_threads": 2}).items()
    ]
    command = ["gdal_pansharpen.py", "-q", "-of", "COG", "-threads", "2"]
    command += [word for option in options for word in ("-co", option)]
    theirs = _seconds_of(*command, *sources, folder / "gdal.tif")
    print(
        f"disk to disk: gdal_pansharpen {theirs:.1f} s, `scene` {alone:.1f} s, `fuse` {job:.1f} s"
    )
    targets.at_least("  `scene`, times the speed of gdal_pansharpen", theirs / alone, 1)
    targets.at_least("  `fuse`, which starts Ray and stages tiles", theirs / job, 1)


def _seconds_of(*command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main(*sides: int) -> None:
    targets, sides = Targets(), sides or (1600, 5000, 16_000)
    with tempfile.TemporaryDirectory() as name, minio(Path(name) / "minio"):
        scene = Path(name) / "scene"
        scene.mkdir()
        for side in sides:
            make_scene(scene, side)
            through_s3(scene, side, targets)
        if shutil.which("gdal_pansharpen.py"):
            beside_gdal(scene, Path(name), targets)
        else:
            print("gdal_pansharpen.py is not on the PATH, so there is no peer to time.")
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
