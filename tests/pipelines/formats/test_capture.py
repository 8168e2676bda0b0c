"""A still keeps the time, position and colour profile of the source that gives the colour."""

import base64

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base

from support.commands import nightfuse
from support.images import encoded, read_image, texture

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TIMES = {Base.DateTimeOriginal: "2026:12:25 22:00:01", Base.OffsetTimeOriginal: "+01:00"}
POSITION = {
    GPS.GPSLatitudeRef: "N",
    GPS.GPSLatitude: (52.0, 13.0, 47.25),
    GPS.GPSAltitudeRef: b"\0",
}


def exif_of(times, position):
    exif = Image.Exif()
    exif[Base.Orientation], exif[IFD.Exif], exif[IFD.GPSInfo] = 3, times, position
    return exif.tobytes()


def fused(folder, suffix, visible=None, kind="jpeg", **tags):
    tags = {"exif": exif_of(TIMES, POSITION), "icc_profile": SRGB} | tags
    other = exif_of({Base.DateTimeOriginal: "2001:01:01 00:00:00"}, {GPS.GPSLatitudeRef: "S"})
    files = folder / "ir.jpg", folder / f"vis.{kind}"
    files[0].write_bytes(encoded(texture(), "jpeg", exif=other))
    files[1].write_bytes(encoded(visible or texture(seed=1, bands=3), kind, **tags))
    result = nightfuse("scene", *files, "-o", folder / f"out.{suffix}", "--method", "average")
    assert result.returncode == 0, result.stderr
    return folder / f"out.{suffix}"


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "webp"])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_photograph_keeps_all_three_and_is_not_turned_twice(tmp_path, kind, suffix):
    result = Image.open(fused(tmp_path, suffix, kind=kind))
    exif = result.getexif()
    assert exif.get_ifd(IFD.Exif) == TIMES
    assert exif.get_ifd(IFD.GPSInfo) == POSITION
    assert result.info["icc_profile"] == SRGB
    assert Base.Orientation not in exif


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_tiff_keeps_all_three(tmp_path):
    with rasterio.open(fused(tmp_path, "tif")) as result:
        tags, profile = result.tags(), result.tags(ns="COLOR_PROFILE")["SOURCE_ICC_PROFILE"]
    assert tags["TIFFTAG_DATETIME"] == tags["EXIF_DateTimeOriginal"] == "2026:12:25 22:00:01"
    assert (tags["EXIF_GPSLatitude"], tags["EXIF_GPSLatitudeRef"]) == ("(52) (13) (47.25)", "N")
    assert base64.b64decode(profile) == SRGB


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_padded_profile_longer_than_a_jpeg_segment_is_kept_whole(tmp_path, suffix):
    profile = SRGB + np.random.default_rng(0).bytes(150_000)
    assert Image.open(fused(tmp_path, suffix, icc_profile=profile)).info["icc_profile"] == profile


def test_the_profile_of_inks_is_not_given_to_a_picture_of_light(tmp_path):
    inks, profile = (
        Image.fromarray(texture(bands=3)).convert("CMYK"),
        SRGB.replace(b"RGB ", b"CMYK"),
    )
    assert "icc_profile" not in Image.open(fused(tmp_path, "png", inks, icc_profile=profile)).info


def test_damaged_tags_cost_no_picture(tmp_path):
    whole, random = exif_of(TIMES, POSITION), np.random.default_rng(0)
    expected = read_image(fused(tmp_path, "png"))
    for _ in range(30):
        damaged = np.frombuffer(whole, np.uint8).copy()
        after_orientation = random.integers(28, len(whole), 6)
        damaged[after_orientation] = random.integers(256, size=6)
        assert_array_equal(read_image(fused(tmp_path, "png", exif=damaged.tobytes())), expected)
