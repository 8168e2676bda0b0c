"""In an archive job, a file whose tags mislead gives the result of the plain file beside it."""

import matplotlib
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base

from pipelines import fuse_archive
from pipelines.storage import Store
from support.images import encoded, read_image, read_rows, texture
from support.nights import in_this_process
from support.rasters import NORTH, WEST, landscape, pixels_of, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
UNPLACED = {"crs": None, "transform": None}


def fuse(folder, **options):
    """By scene: the result's file, and what its row says was mended or guessed."""
    with in_this_process():
        fuse_archive(folder / "in", folder / "out", metrics="none", **options)
    rows = read_rows(str(folder / "out"))
    assert [row["error"] for row in rows if row["status"] != "ok"] == []
    return {
        row["scene"]: (folder / "out" / row["output"], str(row["mended"] + row["warnings"]))
        for row in rows
    }


def test_cameras(tmp_path):
    heat, store = texture(), Store.at(str(tmp_path / "in"))
    rainbow = Image.fromarray(heat)
    rainbow.putpalette(matplotlib.colormaps["jet"](np.arange(256), bytes=True)[:, :3].tobytes())
    store.publish("ir/plain.png", encoded(heat))
    store.publish("ir/rainbow.png", encoded(rainbow))
    write_raster(tmp_path / "in/ir/negative.tif", ~heat, photometric="miniswhite", **UNPLACED)
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[IFD.Exif] = time = {Base.DateTimeOriginal: "2026:12:25 22:00:01"}
    exif[IFD.GPSInfo] = position = {GPS.GPSLatitude: (52.0, 13.0, 47.25)}
    seen = encoded(texture(seed=1, bands=3), "jpeg", exif=exif.tobytes(), icc_profile=profile)
    for name in ("plain", "rainbow", "negative"):
        store.publish(f"vis/{name}.jpg", seen)

    results = fuse(tmp_path, method="average")
    pixels = {name: read_image(file).astype(int) for name, (file, _) in results.items()}
    assert_array_equal(pixels["negative"], pixels["plain"])
    assert np.abs(pixels["rainbow"] - pixels["plain"]).mean() < 1.5
    assert results["rainbow"][1] == "['palette']"
    with Image.open(results["plain"][0]) as result:
        kept = [result.getexif().get_ifd(part) for part in (IFD.Exif, IFD.GPSInfo)]
        assert (*kept, result.info["icc_profile"]) == (time, position, profile)


def test_satellites(tmp_path):
    pan, bands = (image.astype(np.int16) for image in landscape())
    bands, folder = bands[:48, :48], tmp_path / "in"  # Their extent is not the pan's.
    collared = np.where(np.arange(48)[:, None] < 16, np.int16(-9999), bands)
    alpha = np.where(collared[..., :1] < 0, 0, 65535)
    made = {
        "tagged": (collared, {"nodata": -9999}),
        "untagged": (collared, {}),
        "alpha": (np.dstack([bands, alpha]).astype(np.uint16), {}),
        "world": (collared, {"nodata": -9999, **UNPLACED}),
    }
    for name, (pixels, profile) in made.items():
        write_raster(folder / name / "ms.tif", pixels, **profile)
        write_raster(folder / name / "pan.tif", pan, 15, **(UNPLACED if name == "world" else {}))
        for role in ("ms", "pan"):
            (folder / name / f"{role}_BROWSE.JPG").write_bytes(encoded(texture(), "jpeg"))
    for role, size in (("ms", 30), ("pan", 15)):
        numbers = size, 0, 0, -size, WEST + size / 2, NORTH - size / 2
        (folder / f"world/{role}.tfw").write_text("\n".join(map(str, numbers)))

    results = fuse(tmp_path, task="pansharpen", method="gram-schmidt")
    assert results.keys() == made.keys()
    pixels = {name: pixels_of(rasterio.open(file)).filled(0) for name, (file, _) in results.items()}
    assert pixels["tagged"].shape == (96, 96, 3)
    for name in ("untagged", "alpha", "world"):
        assert np.abs(pixels[name].astype(int) - pixels["tagged"]).max() <= 1, name
    assert results["untagged"][1] == "['fill']"
    assert "taken for alpha" in results["alpha"][1]
