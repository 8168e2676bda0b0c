import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from fusion import InputError
from fusion.ranges import Range
from pipelines.images import decode, encode
from support.images import encoded, texture


@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_the_default_format_loses_nothing(dtype, bands):
    image = (texture(bands=bands) * (1 if dtype == np.uint8 else 100.5)).astype(dtype)
    file = encode(image, Range(0, 1), None, None)
    assert file.suffix == (".png" if np.dtype(dtype).kind == "u" and bands < 4 else ".tif")
    assert_array_equal(decode(file.data, "x").pages[0], image, strict=True)


@pytest.mark.parametrize("file_format", ["png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotated_file_is_read_upright(file_format, orientation):
    photo = Image.fromarray(texture(bands=3))
    photo.getexif()[0x0112] = orientation
    data = encoded(photo, file_format, exif=photo.getexif())
    assert_array_equal(decode(data, "x").pages[0], ImageOps.exif_transpose(photo))


@pytest.mark.parametrize("file_format", ["png", "tiff"])
@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBA"])
def test_palettes_and_alpha_give_their_picture(file_format, mode):
    photo = Image.fromarray(texture(bands=3)).convert(mode)
    page = decode(encoded(photo, file_format), "x").pages[0]
    assert_array_equal(np.broadcast_to(page, (64, 80, 3)), photo.convert("RGB"))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95])
def test_a_truncated_file_is_refused_by_name(suffix, share):
    data = cv2.imencode(suffix, texture(bands=3))[1].tobytes()
    with pytest.raises(InputError, match=r"^night/7: \w"):
        decode(data[: int(len(data) * share)], "night/7")
