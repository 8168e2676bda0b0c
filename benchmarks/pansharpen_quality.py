"""Pan-sharpening beside orthority and GDAL: by Wald's protocol, and on real pairs at full size.

In Wald's protocol both sources are reduced by their ratio and fused, and the original bands are
the truth. The peers are the commands `oty` and `gdal_pansharpen.py`; one that is not on PATH is
left out.
"""

import math
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from scipy import ndimage

import fusion
from benchmarks.common import Targets, best_seconds, data_set
from benchmarks.made_ground import made_pairs
from fusion._support.arrays import Floats
from fusion.catalogue import create_method, method_names, suits
from fusion.engine.running import Engine
from fusion.engine.tiles import whole
from fusion.methods.pansharpen import indices
from fusion.quality.metrics import SHARPENING_METRICS
from fusion.scene.preparation import prepare_scene
from fusion.tasks import PANSHARPEN

PEERS = {
    "orthority": "oty sharpen --pan pan.tif --multispectral bands.tif --out-file fused.tif",
    "GDAL": "gdal_pansharpen.py -q pan.tif bands.tif fused.tif",
}
SHIFTS = {"aligned": (0, 0), "1.5 pixels off": (0.9, 1.2)}
BLUR = 0.4  # In coarse pixels. With the block mean, 0.29 passes at their Nyquist frequency.
UNCALIBRATED, MOST_COST, MADE_PAIRS = "calibrate=false", 2, 24

Sharpener = Callable[[Floats, Floats], list[Floats]]
"""From a sharp source and bands, to one result or several. All are (bands, rows, cols)."""


class Score(NamedTuple):
    ergas: float
    sam: float
    q2n: float


class Pair(NamedTuple):
    name: str
    sharp: Floats
    bands: Floats
    ratio: int
    counts: bool = True
    """Whether the targets are taken over it."""

    @property
    def is_real(self) -> bool:
        """Else the pan is made, on the grid of the bands."""
        return self.sharp.shape[1:] != self.bands.shape[1:]

    def wald(self, sharpen: Sharpener, shift: tuple[float, float] = (0, 0)) -> Score:
        sharp = block_means(self.sharp, self.ratio) if self.is_real else self.sharp
        moved = ndimage.shift(self.bands, (0, *shift), mode="nearest").clip(0)
        blurred = [cv2.GaussianBlur(band, (0, 0), BLUR * self.ratio) for band in moved]
        return min(map(self.score, sharpen(sharp, block_means(np.array(blurred), self.ratio))))

    def score(self, fused: Floats) -> Score:
        sums = indices.spectral_sums(*(x.reshape(len(x), -1) for x in (fused, self.bands)))
        valid = np.ones(fused.shape[1:], bool)
        blocks = (indices.whole_blocks(x, valid, indices.BLOCK_SIDE) for x in (fused, self.bands))
        ergas, sam = indices.ergas(sums, self.ratio) or 0, indices.sam(sums) or 0
        return Score(ergas, sam, indices.q2n(*blocks).mean())


def pairs() -> Iterator[Pair]:
    """Each is cut clear of fill, and to a whole number of blocks."""
    pan, bands = read("pansharpen-4x", "pan.tif"), read("pansharpen-4x", "ms.tif")
    yield Pair("pansharpen-4x", pan, bands, 4)
    pan, bands = read("pansharpen-harbour", "pan2.tif"), read("pansharpen-harbour", "ms2.tif")
    yield Pair("pansharpen-harbour", pan[:, 200:], bands[:, 100:], 2)
    true_bands = bands[:, 100:292:2, :296:2]  # Each pixel is stored four times.
    yield Pair("pansharpen-harbour, true pixels", pan[:, 200:584, :592], true_bands, 4, False)
    pan, bands = read("pansharpen-landsat", "pan_*"), read("pansharpen-landsat", "ms_*")
    yield Pair("pansharpen-landsat", pan[:, :, :796], bands[:, :, :398], 2)
    pan, bands = read("landsat8-l1", "*_B8.TIF"), read("landsat8-l1", "*_B[2-5].TIF")
    yield Pair("landsat8-l1", pan[:, 92:420, 92:420], bands[:, 46:210, 46:210], 2)
    ten_metres = read("ssl4eo-sar-optical", "B[2348].tif")
    yield Pair("Sentinel-2, B11", ten_metres, read("ssl4eo-sar-optical", "B11.tif"), 2)
    yield Pair("Sentinel-2, made pan", ten_metres[:3].mean(axis=0, keepdims=True), ten_metres, 4)
    bands = read("deliveries/planet-stac", "*_AnalyticMS.tif")[:, 80:176, 48:208]
    yield Pair("PlanetScope, made pan", bands[:3].mean(axis=0, keepdims=True), bands, 4, False)


def held_out() -> Pair:
    ten_metres = read("deliveries/earth-search-download", "B0[2348].tif")
    bands = read("deliveries/earth-search-download", "B1[12].tif")
    return Pair("Sentinel-2, desert, held out", ten_metres, bands, 2, False)


def read(name: str, pattern: str) -> Floats:
    parts = []
    for path in sorted(data_set(name).rglob(pattern)):
        with rasterio.open(path) as raster:
            parts.append(raster.read())
    return np.concatenate(parts, dtype=np.float32)


def block_means(image: Floats, side: int) -> Floats:
    bands, rows, cols = image.shape
    return image.reshape(bands, rows // side, side, cols // side, side).mean(axis=(2, 4))


def ours(method: str, sharp: Floats, bands: Floats, calibrate: bool = True) -> list[Floats]:
    fused = fusion.fuse(_bands_last(sharp, bands), "pansharpen", method, calibrate=calibrate)
    return [np.moveaxis(fused, -1, 0)]


def peer(command: str, sharp: Floats, bands: Floats) -> list[Floats]:
    """The peers take one pan band, so each is tried, and their best result counts."""
    results = []
    for pan in sharp:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write(folder / "pan.tif", pan[None], 1)
            _write(folder / "bands.tif", bands, len(pan) / bands.shape[1])
            if subprocess.run(command.split(), cwd=folder, capture_output=True).returncode == 0:
                with rasterio.open(folder / "fused.tif") as raster:
                    results.append(raster.read())
    return [result for result in results if np.isfinite(result).all()]


def full_size_scores(pair: Pair, fused: Floats) -> dict[str, float | None]:
    *sources, result = _bands_last(pair.sharp, pair.bands, fused)
    return fusion.score(sources, result, SHARPENING_METRICS, task="pansharpen")


def _bands_last(*images: Floats) -> list[Floats]:
    return [np.moveaxis(image, 0, -1) for image in images]


def _write(path: Path, image: Floats, pixel_size: float) -> None:
    count, height, width = image.shape
    grid = from_origin(500_000, 4_000_000, pixel_size, pixel_size)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32633", grid, image.dtype
    ) as raster:
        raster.write(image)


def by_walds_protocol(methods: dict[str, Sharpener], targets: Targets) -> None:
    for condition, shift in SHIFTS.items():
        shares = defaultdict[str, list[float]](list)
        for pair in (*pairs(), held_out()):
            print(f"\n{pair.name}, {condition}")
            scores = {name: pair.wald(sharpen, shift) for name, sharpen in methods.items()}
            best = min((scores[name].ergas for name in PEERS if name in scores), default=np.nan)
            for name, (ergas, sam, q2n) in scores.items():
                print(f"  {name:<18} ERGAS {ergas:6.2f}   SAM {sam:5.2f}   Q2n {q2n:.3f}")
                shares[name] += [ergas / best] if pair.counts else []
            costs = calibration_costs(scores[PANSHARPEN.default_method], scores[UNCALIBRATED])
            targets.at_most("  what calibration costs, in ERGAS or SAM, %", max(costs), MOST_COST)
        print(f"\nERGAS over the better peer's, {condition}: the mean, and the worst")
        for name, own in shares.items():
            print(f"  {name:<18} {fmean(own):.3f}  {max(own):.3f}")
        targets.at_most("  the default's mean", fmean(shares[PANSHARPEN.default_method]), 0.75)
        targets.at_most("  the default's worst", max(shares[PANSHARPEN.default_method]), 1)


def calibration_costs(calibrated: Score, bare: Score) -> tuple[float, float]:
    """In percent, of ERGAS and of SAM. A single band has no angle."""
    angles = calibrated.sam / bare.sam if bare.sam > 1e-3 else 1
    return 100 * (calibrated.ergas / bare.ergas - 1), 100 * (angles - 1)


def on_made_sensors(methods: dict[str, Sharpener], targets: Targets) -> None:
    print("\nWhat calibration costs on made ground, in ERGAS and SAM")
    costs = []
    for made in made_pairs(MADE_PAIRS, seed=1):  # Constants were chosen on other seeds.
        pair = Pair(made.name, made.pan, made.truth, len(made.pan[0]) // len(made.bands[0]))
        both = (methods[name] for name in (PANSHARPEN.default_method, UNCALIBRATED))
        costs.append(calibration_costs(*(pair.score(*each(made.pan, made.bands)) for each in both)))
        print(f"  {made.name:<64} {costs[-1][0]:+5.1f}% {costs[-1][1]:+5.1f}%")
    targets.at_most("  the mean, in ERGAS or SAM, %", np.mean(costs, axis=0).max(), MOST_COST)


def at_full_size(methods: dict[str, Sharpener], targets: Targets) -> None:
    for pair in filter(lambda pair: pair.is_real and pair.counts, pairs()):
        print(f"\n{pair.name}, at full size")
        for name, sharpen in methods.items():
            fused = sharpen(pair.sharp, pair.bands)[0]
            scores = full_size_scores(pair, fused)
            drift = np.abs(fused.mean(axis=(1, 2)) / pair.bands.mean(axis=(1, 2)) - 1).max()
            figures = "   ".join(f"{key} {scores[key]:.3f}" for key in SHARPENING_METRICS)
            print(f"  {name:<18} {figures}   drift of a mean {drift:.2%}")
            if name == PANSHARPEN.default_method:
                targets.at_least("    detail", scores["detail"] or 0, 0.9)
                targets.at_most("    negative pixels", (fused < 0).sum(), 0)
                targets.at_most("    drift of a mean, %", 100 * drift, 0.5)


def speeds() -> None:
    pair = next(pairs())
    scene = prepare_scene(PANSHARPEN, _bands_last(pair.sharp, pair.bands))
    print(f"\nMpx/s on {pair.name}, without the survey")
    for name in (name for name in method_names() if suits(name, PANSHARPEN)):
        engine = Engine.surveying(scene, create_method(name, PANSHARPEN, {}))
        seconds = best_seconds(partial(_fuse_all, engine))
        print(f"  {name:<18} {math.prod(scene.shape) / seconds / 1e6:.1f}")


def _fuse_all(engine: Engine) -> None:
    list(engine.fuse(whole(engine.shape)))


def main() -> None:
    methods: dict[str, Sharpener] = {
        name: partial(ours, name) for name in method_names() if suits(name, PANSHARPEN)
    }
    methods[UNCALIBRATED] = partial(ours, PANSHARPEN.default_method, calibrate=False)
    for name, command in PEERS.items():
        if shutil.which(command.split()[0]):
            methods[name] = partial(peer, command)
        else:
            print(f"Left out: {name}, since {command.split()[0]} is not on PATH.")
    targets = Targets()
    by_walds_protocol(methods, targets)
    on_made_sensors(methods, targets)
    at_full_size(methods, targets)
    speeds()
    targets.exit()


if __name__ == "__main__":
    main()
