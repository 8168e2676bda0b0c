"""Image files as users have them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import fusion
from fusion import InputError
from fusion.engine.tiles import whole
from pipelines.formats import decode
from pipelines.formats.picture import Reading
from support.commands import assert_refused, nightfuse
from support.images import defocused, encoded, read_image, texture
from support.rasters import write_raster


def read(data, **reading):
    page = decode(data, "night/7", Reading(**reading)).pages[0]
    return page.read(whole(page.shape))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("dtype", "bands", "suffix"),
    [(np.uint8, 1, "png"), (np.uint16, 3, "png"), (np.int16, 4, "tif"), (np.float32, 3, "tif")],
)
def test_a_written_result_reads_back_whole(tmp_path, dtype, bands, suffix):
    image = (texture(bands=bands) * (1 if dtype == np.uint8 else 100.5)).astype(dtype)
    file = write_raster(tmp_path / "a.tif", image, crs=None, transform=None)
    flags = ["--task", "multi-focus", "--method", "average"]
    nightfuse("scene", file, file, "-o", tmp_path / f"out.{suffix}", *flags)
    result = read((tmp_path / f"out.{suffix}").read_bytes()).values
    assert result.dtype == dtype
    assert np.abs(result - image.astype(float)).max() < 0.01


@pytest.mark.parametrize("file_format", ["png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotated_file_is_read_upright(file_format, orientation):
    photo = Image.fromarray(texture(bands=3))
    photo.getexif()[0x0112] = orientation
    data = encoded(photo, file_format, exif=photo.getexif())
    assert_array_equal(read(data).values, ImageOps.exif_transpose(photo))


def test_a_rotated_jpeg_lines_up_with_its_upright_partner(tmp_path):
    visible, exif = texture(bands=3), Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "vis.jpg").write_bytes(
        encoded(np.rot90(visible), "jpeg", exif=exif, quality=100, subsampling=0)
    )
    (tmp_path / "ir.jpg").write_bytes(
        encoded(np.dstack([texture(seed=1)] * 3), "jpeg", quality=100)
    )
    files = [tmp_path / name for name in ("ir.jpg", "vis.jpg")]
    nightfuse("scene", *files, "-o", tmp_path / "out.png", "--method", "average")
    expected = fusion.fuse([texture(seed=1), visible], method="average")
    assert np.abs(read_image(tmp_path / "out.png").astype(int) - expected).mean() < 1


@pytest.mark.parametrize("file_format", ["png", "tiff"])
@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBA"])
def test_palettes_and_alpha_give_their_picture(file_format, mode):
    photo = Image.fromarray(texture(bands=3)).convert(mode)
    values = read(encoded(photo, file_format)).values
    assert_array_equal(np.broadcast_to(values, (64, 80, 3)), photo.convert("RGB"))


def test_transparent_pixels_stay_transparent(tmp_path):
    visible = np.dstack([texture(bands=3), np.full((64, 80), 255, np.uint8)])
    visible[:10, :, 3] = 0
    for name, image in (("ir", texture()), ("vis", visible)):
        (tmp_path / f"{name}.png").write_bytes(encoded(image))
    nightfuse("scene", tmp_path / "ir.png", tmp_path / "vis.png", "-o", tmp_path / "out.png")
    assert_array_equal(read_image(tmp_path / "out.png")[..., 3], visible[..., 3])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_every_sample_format_gives_its_own_upright_picture(shared):
    files = [path for path in (shared / "data/formats").glob("*/*") if path.suffix]
    for file in files:
        values = read(file.read_bytes()).values
        if values.dtype == np.uint8 and file.name != "minisblack-2c-8b-alpha.tiff":
            expected = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
        elif file.suffix == ".png":
            expected = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
        else:
            with rasterio.open(file) as raster:
                expected = raster.read()[: values.shape[2]].transpose(1, 2, 0)
        assert np.abs(values.astype(float) - expected).mean() < 1, file.name
    assert len(files) == 59


def test_the_pages_of_a_tiff_are_the_frames(tmp_path):
    frames = defocused(texture(), 3)
    first, *others = map(Image.fromarray, frames)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=others)
    nightfuse("scene", tmp_path / "stack.tif", "-o", tmp_path / "out.png", "--task", "multi-focus")
    assert_array_equal(read_image(tmp_path / "out.png"), fusion.fuse(frames, "multi-focus"))
    result = nightfuse("scene", *[tmp_path / "stack.tif"] * 2, "-o", tmp_path / "out.png")
    assert_refused(result, "stack.tif", "3 pages")


def test_a_radiometric_jpeg_gives_its_counts_as_the_infrared(shared):
    data = (shared / "data/thermal-cameras/rjpeg/FLIR.jpg").read_bytes()
    counts = read_image(shared / "data/thermal-cameras/thermal/FLIR.tif")
    assert_array_equal(read(data, wants_raw_counts=True).values[..., 0], counts)
    assert read(data).values.dtype == np.uint8


def test_a_raw_frame_that_cannot_be_read_gets_a_warning():
    jpeg, segment = encoded(texture(), "jpeg"), b"FLIR\0\1\0\0" + bytes(40)
    data = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + jpeg[2:]
    [warning] = decode(data, "x", Reading(wants_raw_counts=True)).warnings
    assert "only the 8-bit rendering" in warning


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".jp2"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95])
def test_a_truncated_file_is_refused_by_name(suffix, share):
    data = cv2.imencode(suffix, texture(bands=3))[1].tobytes()
    with pytest.raises(InputError, match=r"^night/7: \w"):
        read(data[: int(len(data) * share)])


def claiming(file_format, width, height):
    """A file of 80x64 pixels whose header says otherwise."""
    data = bytearray(encoded(texture(), file_format))
    if file_format == "png":
        data[16:24] = struct.pack(">II", width, height)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    elif file_format == "jpeg":
        start = data.index(b"\xff\xc0") + 5
        data[start : start + 4] = struct.pack(">HH", height, width)
    elif file_format == "bmp":
        data[18:26] = struct.pack("<II", width, height)
    else:
        data[10:34] = struct.pack("<HHIIHHII", 256, 4, 1, width, 257, 4, 1, height)
    return bytes(data)


@pytest.mark.parametrize("file_format", ["png", "jpeg", "tiff", "bmp"])
@pytest.mark.parametrize("size", [(80, 200), (12_000, 12_000), (65_000, 65_000)])
def test_a_header_that_lies_about_the_size_is_refused(file_format, size):
    with pytest.raises(InputError, match=r"^night/7: .*(fewer pixels|limit|truncated)"):
        read(claiming(file_format, *size))


def test_too_many_bands_or_frames_are_refused():
    with pytest.raises(InputError, match="257 bands, over the limit of 256"):
        fusion.fuse([np.zeros((4, 4)), np.zeros((4, 4, 257))])
    with pytest.raises(InputError, match="513 frames are over the limit of 512"):
        fusion.fuse([np.zeros((4, 4))] * 513, "multi-focus")
