"""Pan-sharpening one large made scene: `python -m benchmarks.large_scene [SIDE]`.

From disk to disk it runs beside gdal_pansharpen, which writes a COG with Deflate, a predictor and
overviews too, on the same two cores. With `--s3` it also goes from MinIO to MinIO.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks.common import Targets
from benchmarks.minio import BUCKET, minio
from benchmarks.processes import watch_job
from fusion.catalogue import create_method
from fusion.engine.tiles import cut_tiles, shape_of
from fusion.tasks import PANSHARPEN
from pipelines.archive.describing import describe_files
from pipelines.config.jobs import SceneConfig
from pipelines.scenes.interface import Rendering, Request, Staging
from pipelines.scenes.media import open_scene
from pipelines.storage import Store

RATIO, BANDS, BLOCK = 4, 4, 1024
GDAL = (
    "gdal_pansharpen.py -q -of COG -threads 2 -co NUM_THREADS=2 -co COMPRESS=DEFLATE -co LEVEL=1 "
    "-co PREDICTOR=YES -co OVERVIEW_RESAMPLING=AVERAGE -co BIGTIFF=IF_SAFER"
)
VALIDATOR = "osgeo_utils.samples.validate_cloud_optimized_geotiff"


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, of the processor {self.processor_seconds:.1f} s"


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


def beside_gdal(scene: Path, folder: Path, targets: Targets) -> None:
    sources, result = [scene / "pan.tif", scene / "ms.tif"], folder / "result.tif"
    theirs = _cost_of(*GDAL.split(), *sources, result)
    their_size = result.stat().st_size
    print(f"gdal_pansharpen: {theirs}; {their_size / 1e6:.0f} MB")
    ours: list[str | Path] = ["nightfuse", "scene", *sources, "-o", result, "--task=pansharpen"]
    bare, scored = _cost_of(*ours, "--metrics=none"), _cost_of(*ours)
    size = result.stat().st_size
    print(f"`scene` without metrics: {bare}; {size / 1e6:.0f} MB")
    print(f"`scene`: {scored}")
    _require_valid(result)
    result.unlink()
    job = watch_job(str(scene), str(folder / "fused"), "--task=pansharpen", "--metrics=none")
    shutil.rmtree(folder / "fused")
    print(f"`fuse` without metrics: {job.seconds:.1f} s; {_by_worker(job.worker_seconds)}")
    for flags in ((), ("--executor=processes",)):
        cost = _cost_of("nightfuse", "fuse", scene, folder / "fused", "--task=pansharpen", *flags)
        shutil.rmtree(folder / "fused")
        print(f"{' '.join(['`nightfuse fuse`', *flags])}: {cost.seconds:.1f} s")

    targets.at_least("`scene`, times GDAL's speed", theirs.seconds / bare.seconds, 1.5)
    targets.at_least("`fuse`, with Ray's start", theirs.seconds / job.seconds, 1.2)
    targets.at_most("the file, times the size of GDAL's", size / their_size, 1.1)
    added = scored.processor_seconds / bare.processor_seconds - 1
    targets.at_most("processor time that the default metrics add, %", 100 * added, 25)
    targets.at_most("the largest process of `fuse`, GB", job.largest_process / 1e9, 1)


def on_one_worker(scene: Path, folder: Path, targets: Targets) -> None:
    """The steps of `fuse` in this process, once the kernels are loaded as in any worker."""
    warm = _rendering(scene)
    warm.render_piece(warm.pieces(None)[0])
    times, rendering = [time.process_time()], _rendering(scene)
    staged = Staging(Store.at(folder), "staging", rendering.pieces(None))
    times.append(time.process_time())
    for piece in staged.pieces:
        staged.store.publish(f"staging/{piece.name}", rendering.render_piece(piece))
    times.append(time.process_time())
    staged.store.publish_file("result.tif", rendering.assemble(staged, folder).file)
    survey, tiles, join = np.diff([*times, time.process_time()])
    print(f"Of the processor: survey {survey:.1f} s, tiles {tiles:.1f} s, last step {join:.1f} s")
    targets.at_most(
        "what only one worker can do, %", 100 * (1 - tiles / (survey + tiles + join)), 10
    )


def through_s3(scene: Path, targets: Targets) -> None:
    archive = Store.at(f"{BUCKET}/in")
    for file in scene.iterdir():
        archive.publish_file(file.name, file)
    job = watch_job(archive.url, f"{BUCKET}/out", "--task=pansharpen")
    print(f"`fuse`, S3 to S3: {job.seconds:.1f} s; {_by_worker(job.worker_seconds)}")
    targets.at_most("its largest process, GB", job.largest_process / 1e9, 1)


def _rendering(scene: Path) -> Rendering:
    name, options = PANSHARPEN.default_method, SceneConfig(task=PANSHARPEN.name).source_options
    request = Request(name, create_method(name, PANSHARPEN, {}), None, PANSHARPEN.default_metrics)
    files = [Store.at(scene / file) for file in ("pan.tif", "ms.tif")]
    return open_scene(describe_files(files, options), None).rendering(request)


def _by_worker(seconds: list[float]) -> str:
    return "of the processor, by worker: " + ", ".join(f"{each:.0f} s" for each in seconds)


def _cost_of(*command: str | Path) -> Cost:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.perf_counter(), used()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Cost(time.perf_counter() - started, used() - before)


def _require_valid(cog: Path) -> None:
    """By GDAL's own check, in the Python that its scripts run in."""
    script = Path(shutil.which("gdal_pansharpen.py") or "")
    python = script.read_text().partition("\n")[0].removeprefix("#!").split()
    subprocess.run([*python, "-m", VALIDATOR, "--full-check=yes", cog], check=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("side", type=int, nargs="?", default=16_000)
    parser.add_argument("--s3", action="store_true")
    arguments, targets = parser.parse_args(), Targets()
    if not shutil.which("gdal_pansharpen.py"):
        sys.exit("gdal_pansharpen.py is not on the PATH: install gdal-bin")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (scene := folder / "scene").mkdir()
        make_scene(scene, arguments.side)
        on_one_worker(scene, folder, targets)
        shutil.rmtree(folder / "staging")
        (folder / "result.tif").unlink()
        beside_gdal(scene, folder, targets)
        if arguments.s3:
            with minio(folder / "minio"):
                through_s3(scene, targets)
    targets.exit()


if __name__ == "__main__":
    main()
