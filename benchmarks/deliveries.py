"""The bytes that are fetched to sharpen a made Landsat tar in a bucket, on a local Ray.

`python -m benchmarks.deliveries [SIDE]` starts MinIO, which counts them. The run has its usual
metrics, checks and report, shares its tiles among two workers, and writes to a folder.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.common import Targets
from benchmarks.large_scene import make_scene
from benchmarks.minio import BUCKET, bytes_sent_so_far, minio
from benchmarks.processes import watch_job
from pipelines.storage import Store

PRODUCT = "LC09_L1TP_190035_20240301_20240301_02_T1"
NEEDED = ("B2", "B3", "B4", "B5", "B8")
CLEAR, CLOUD = 21824, 22280


def make_tar(folder: Path, side: int) -> tuple[Path, int]:
    """Eleven bands and a quality mask, as deflated tiles. Also gives the bytes that are needed."""
    make_scene(folder, side)
    with rasterio.open(folder / "pan.tif") as pan, rasterio.open(folder / "ms.tif") as bands:
        files = {f"B{n}": (bands.profile, bands.read(1 + n % 4)) for n in range(1, 12)}
        files["B8"] = pan.profile, pan.read(1)
        quality = np.where(bands.read(1) > 1000, CLOUD, CLEAR).astype(np.uint16)
        files["QA_PIXEL"] = bands.profile, quality
    needed = 0
    with tarfile.open(tar := folder / f"{PRODUCT}.tar", "w") as members:
        for band, (like, pixels) in files.items():
            path, profile = folder / f"{PRODUCT}_{band}.TIF", like | {"count": 1}
            with rasterio.open(path, "w", **profile, compress="deflate", zlevel=1) as raster:
                raster.write(pixels, 1)
            members.add(path, path.name)
            needed += path.stat().st_size * (band in NEEDED)
    return tar, needed


def main(side: int = 3000) -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name, minio(Path(name) / "minio"):
        tar, needed = make_tar(Path(name), side)
        Store.at(BUCKET).publish_file(tar.name, tar)
        print(f"a tar of {tar.stat().st_size / 1e6:.0f} MB; its five bands are {needed / 1e6:.0f}")
        for night, most in (("the first night", 1.5), ("an idle night", 0.001)):
            before = bytes_sent_so_far()
            watch_job(BUCKET, f"{name}/out", "--task=pansharpen", "--tile=1024")
            share = (bytes_sent_so_far() - before) / needed
            targets.at_most(f"  {night}: bytes sent, over those of the bands", share, most)
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
