"""A still keeps all that still holds of the tags of the source that gives the colour."""

import base64

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import UNDEFINED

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


XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/"
 xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
 drone-dji:GimbalYawDegree="+71.30" tiff:Orientation="3"><crs:Exposure2012>1</crs:Exposure2012>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def exif_of_a_drone():
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Artist], exif[Base.XResolution] = "Acme", "A survey", 300.0
    shot = {Base.FocalLength: 4.5, Base.ExposureTime: 0.01, Base.MakerNote: b"offsets"}
    exif[IFD.Exif] = shot | {Base.ExifImageWidth: 4000}
    return exif.tobytes()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_the_camera_and_its_gimbal_are_kept_and_what_described_the_file_is_not(tmp_path, suffix):
    result = Image.open(fused(tmp_path, suffix, exif=exif_of_a_drone(), xmp=XMP))
    exif, xmp = result.getexif(), result.info["xmp"]
    assert (exif[Base.Make], exif[Base.Artist], exif[Base.XResolution]) == ("Acme", "A survey", 300)
    assert b'drone-dji:GimbalYawDegree="+71.30"' in xmp
    assert b"Orientation" not in xmp
    assert b"Exposure2012" not in xmp
    if suffix != "tif":
        assert exif.get_ifd(IFD.Exif) == {Base.FocalLength: 4.5, Base.ExposureTime: 0.01}


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_credit_keeps_its_accents(tmp_path, suffix):
    exif, credit = Image.Exif(), "© Musée d'été".encode()
    exif[Base.Copyright] = credit
    result = Image.open(fused(tmp_path, suffix, exif=exif.tobytes()))
    assert result.getexif()[Base.Copyright].encode("latin-1") == credit


def test_a_tiffs_xmp_is_kept_in_either_of_its_types(tmp_path):
    tags = ImageFileDirectory_v2()
    tags.tagtype[Base.XMLPacket], tags[Base.XMLPacket] = UNDEFINED, XMP
    assert (
        b"GimbalYaw" in Image.open(fused(tmp_path, "png", kind="tiff", tiffinfo=tags)).info["xmp"]
    )


def test_a_fused_bracket_has_no_one_exposure_time(tmp_path):
    (frame := tmp_path / "a.jpg").write_bytes(encoded(texture(), "jpeg", exif=exif_of_a_drone()))
    nightfuse("scene", frame, frame, "--task", "multi-exposure", "-o", tmp_path / "out.jpg")
    assert Image.open(tmp_path / "out.jpg").getexif().get_ifd(IFD.Exif) == {Base.FocalLength: 4.5}


@pytest.mark.parametrize("xmp", [XMP[:150], b"<!DOCTYPE x [<!ENTITY a 'b'>]><x>&a;</x>"])
def test_damaged_xmp_is_left_out(tmp_path, xmp):
    assert "xmp" not in Image.open(fused(tmp_path, "png", xmp=xmp)).info


def test_damaged_tags_cost_no_picture(tmp_path):
    whole, random = exif_of(TIMES, POSITION), np.random.default_rng(0)
    expected = read_image(fused(tmp_path, "png"))
    for _ in range(30):
        damaged = np.frombuffer(whole, np.uint8).copy()
        after_orientation = random.integers(28, len(whole), 6)
        damaged[after_orientation] = random.integers(256, size=6)
        assert_array_equal(read_image(fused(tmp_path, "png", exif=damaged.tobytes())), expected)
