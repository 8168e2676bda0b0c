"""Made GeoTIFFs, and fusing files with `nightfuse scene`."""

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from support.commands import nightfuse
from support.images import texture

UTM = "EPSG:32633"
WEST, NORTH = 500_000, 4_000_000


def write_raster(path, pixels, size=30, *, inset=0.0, crs=UTM, edit=None, **profile):
    """Write (rows, cols[, bands]) with pixels of `size` metres, `inset` metres from the corner."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    profile.setdefault("transform", from_origin(WEST + inset, NORTH - inset, size, size))
    layout = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", dtype=bands.dtype, crs=crs, **layout, **profile) as raster:
        raster.write(bands)
        if edit:
            edit(raster)
    return path


def landscape(side=128, ratio=2, bands=3):
    """A pan band, and the coarser bands of the same ground, in counts."""
    shared = texture(side, side).astype(np.float32)
    truth = np.dstack(
        [900 + 200 * n + (2 + n) * shared + 0.3 * texture(side, side, n + 1) for n in range(bands)]
    )
    coarse = cv2.resize(truth, (side // ratio,) * 2, interpolation=cv2.INTER_AREA)
    return truth.mean(axis=2).astype(np.uint16), coarse.astype(np.uint16)


def fuse_files(*sources, task="pansharpen", flags=(), name="fused.tif"):
    """The result, opened."""
    target = sources[0].with_name(name)
    result = nightfuse("scene", *sources, "-o", target, "--task", task, *flags)
    assert result.returncode == 0, result.stderr
    raster = rasterio.open(target)
    return raster, result


def pixels_of(raster):
    return raster.read(masked=True).transpose(1, 2, 0)
