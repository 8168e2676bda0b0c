"""ERGAS and SAM by Wald's protocol, beside orthority and GDAL; and each method's speed.

Both sources are reduced by their ratio and fused, and the original bands are the truth.
The peers are the commands `oty` and `gdal_pansharpen.py`; one that is not on PATH is left out.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin

import fusion
from benchmarks.common import Targets, best_seconds, data_set
from fusion.pansharpen.consistency import SpectralError
from fusion.tasks import TASKS

Bands = NDArray[np.uint16]
"""(bands, rows, cols)"""

METHODS = ("local-regression", "sparse-pansharpen", "gram-schmidt")
PEERS = {
    "orthority": "oty sharpen --pan pan.tif --multispectral bands.tif --out-file fused.tif",
    "GDAL": "gdal_pansharpen.py -q pan.tif bands.tif fused.tif",
}


class Score(NamedTuple):
    ergas: float
    sam: float


class Case(NamedTuple):
    name: str
    sharp: Bands
    """On the grid of the truth."""
    truth: Bands
    ratio: int
    sigma: float
    """Of the blur that precedes the reduction, in pixels of the truth."""
    most_ergas: float | None = None
    most_sam: float | None = None

    @property
    def coarse(self) -> Bands:
        blurred = [cv2.GaussianBlur(band, (0, 0), self.sigma) for band in self.truth.astype(float)]
        return block_means(np.array(blurred), self.ratio)

    def score(self, fused: NDArray[np.number]) -> Score:
        error = SpectralError()
        error.add(*(image.reshape(len(image), -1).astype(float) for image in (fused, self.truth)))
        return Score(error.ergas(self.ratio) or 0.0, error.sam() or 0.0)


def cases() -> Iterator[Case]:
    pan, urban = block_means(read("pansharpen-4x", "pan.tif"), 4), read("pansharpen-4x", "ms.tif")
    yield Case("pansharpen-4x", pan, urban, 4, 1.6, most_ergas=2.6, most_sam=1.9)
    yield Case("pansharpen-4x", pan, urban, 4, 0.8, most_ergas=2.7)
    yield Case("pansharpen-4x", pan, urban, 4, 2.4, most_ergas=2.7)

    # A square in the middle of the scene, clear of its collar of fill.
    pan = block_means(read("landsat8-l1", "*_B8.TIF")[:, 92:420, 92:420], 2)
    landsat = read("landsat8-l1", "*_B[2-5].TIF")[:, 46:210, 46:210]
    yield Case("Landsat 8, B2-B5", pan, landsat, 2, 0.8)

    ten_metres = read("ssl4eo-sar-optical", "B[2348].tif")
    swir = read("ssl4eo-sar-optical", "B11.tif")
    yield Case("Sentinel-2, B11 by the 10 m bands", block_means(ten_metres, 2), swir, 2, 0.8)
    visible = np.rint(ten_metres[:3].mean(axis=0, keepdims=True)).astype(np.uint16)
    yield Case("Sentinel-2, the 10 m bands by a made pan", visible, ten_metres, 4, 1.6)


def read(name: str, pattern: str) -> Bands:
    parts = []
    for path in sorted(data_set(name).rglob(pattern)):
        with rasterio.open(path) as raster:
            parts.append(raster.read())
    return np.concatenate(parts)


def block_means(image: NDArray[np.number], side: int) -> Bands:
    bands, rows, cols = image.shape
    blocks = image.reshape(bands, rows // side, side, cols // side, side)
    return np.rint(blocks.mean(axis=(2, 4))).astype(np.uint16)


def write(path: Path, image: Bands, pixel_size: int) -> None:
    count, height, width = image.shape
    grid = from_origin(500_000, 4_000_000, pixel_size, pixel_size)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32633", grid, image.dtype
    ) as raster:
        raster.write(image)


def run_ours(case: Case, method: str) -> Score:
    sources = [np.moveaxis(image, 0, -1) for image in (case.sharp, case.coarse)]
    fused = fusion.fuse(sources, task="pansharpen", method=method)
    return case.score(np.moveaxis(np.atleast_3d(fused), -1, 0))


def run_peer(case: Case, command: str) -> Score:
    """The peers take one pan band, so each is tried, and their best result counts."""
    scores = []
    for number, pan in enumerate(case.sharp, 1):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write(folder / "pan.tif", pan[None], 1)
            write(folder / "bands.tif", case.coarse, case.ratio)
            run = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
            if run.returncode:
                print(f"  {run.args[0]} failed on pan {number}: {run.stderr.splitlines()[-1]}")
                continue
            with rasterio.open(folder / "fused.tif") as raster:
                scores.append(case.score(raster.read()))
    return min(scores)


def run_cubic(case: Case) -> Score:
    size = case.truth.shape[:0:-1]
    bands = [cv2.resize(band, size, interpolation=cv2.INTER_CUBIC) for band in case.coarse]
    return case.score(np.array(bands))


def print_speeds() -> None:
    """Of `fusion.fuse` on one core, from arrays of counts to an array of counts."""
    pan, bands = (
        np.tile(np.moveaxis(read("pansharpen-4x", name), 0, -1), (4, 4, 1))
        for name in ("pan.tif", "ms.tif")
    )
    print(f"\npansharpen-4x, repeated to {len(pan)} pixels a side")
    for method in METHODS:
        seconds = best_seconds(partial(fusion.fuse, [pan, bands], task="pansharpen", method=method))
        print(f"  {method:<20} {pan.size / seconds / 1e6:5.1f} Mpx/s")


def main() -> None:
    targets = Targets()
    peers = {name: command for name, command in PEERS.items() if shutil.which(command.split()[0])}
    for name in sorted(PEERS.keys() - peers.keys()):
        print(f"Left out: {name}, since {PEERS[name].split()[0]} is not on PATH.")

    for case in cases():
        print(f"\n{case.name}; ratio {case.ratio}, sigma {case.sigma}")
        ours = {method: run_ours(case, method) for method in METHODS}
        theirs = {name: run_peer(case, command) for name, command in peers.items()}
        for name, score in {**ours, **theirs, "cubic enlargement": run_cubic(case)}.items():
            print(f"  {name:<20} ERGAS {score.ergas:6.2f}   SAM {score.sam:5.2f}")

        default = ours[TASKS["pansharpen"].default_method]
        if case.most_ergas:
            targets.at_most("  the default's ERGAS", default.ergas, case.most_ergas)
        if case.most_sam:
            targets.at_most("  the default's SAM", default.sam, case.most_sam)
        for name, score in theirs.items():
            targets.at_most(f"  its ERGAS beside {name}'s", default.ergas, score.ergas)
            if len(case.truth) > 1:  # One band has no spectral angle.
                targets.at_most(f"  its SAM beside {name}'s", default.sam, score.sam)
    print_speeds()
    targets.exit()


if __name__ == "__main__":
    main()
