import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from pipelines.formats.photo.radiometric import is_radiometric, thermogram_of
from support.images import encoded, texture
from support.thermograms import COUNTS, RENDERING, dji_jpeg, flir_jpeg, flir_parts, jpeg_with


def raw_frame(jpeg):
    thermogram = thermogram_of(jpeg)
    return thermogram and np.rot90(thermogram.counts, thermogram.turns)


@pytest.mark.parametrize("file_order", "<>")
@pytest.mark.parametrize("record_order", "<>")
def test_bare_flir_counts_are_read_in_any_byte_order(file_order, record_order):
    frame = raw_frame(flir_jpeg(file_order=file_order, record_order=record_order))
    assert_array_equal(frame, COUNTS, strict=True)


@pytest.mark.parametrize("stored", [COUNTS, COUNTS.byteswap()])
def test_flir_counts_in_a_png_are_read_in_either_byte_order(stored):
    assert_array_equal(raw_frame(flir_jpeg(pixels=encoded(stored))), COUNTS, strict=True)


@pytest.mark.parametrize("quarters", [1, -1])
def test_the_frame_is_turned_as_the_rendering_was_whatever_the_palette(quarters):
    black_hot = (255 - texture(64, 80)).repeat(2, axis=0).repeat(2, axis=1)
    frame = raw_frame(flir_jpeg(np.rot90(black_hot, quarters)))
    assert_array_equal(frame, np.rot90(COUNTS, quarters))


@pytest.mark.parametrize("rendering", [texture(64, 80), RENDERING])
def test_dji_counts_keep_the_size_of_the_sensor(rendering):
    assert_array_equal(raw_frame(dji_jpeg(rendering=rendering)), COUNTS, strict=True)


@pytest.mark.parametrize(
    "file",
    [b"", encoded(RENDERING), encoded(RENDERING, "jpeg"), dji_jpeg(make="Kodak")],
    ids=["empty", "png", "jpeg", "another use of APP3"],
)
def test_ordinary_files_are_not_radiometric(file):
    assert not is_radiometric(file)
    assert raw_frame(file) is None


DAMAGED = {
    "huge": flir_jpeg(size=(65535, 65535)),
    "empty": flir_jpeg(size=(0, 64)),
    "narrower than its data": flir_jpeg(size=(79, 64)),
    "png of another size": flir_jpeg(pixels=encoded(COUNTS[:10])),
    "png cut short": flir_jpeg(pixels=encoded(COUNTS)[:900]),
    "first part lost": jpeg_with(0xE1, flir_parts()[1:]),
    "last part lost": jpeg_with(0xE1, flir_parts()[:-1]),
    "file cut short": flir_jpeg()[:5000],
    "dji rows lost": dji_jpeg(COUNTS[:60]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damaged_counts_are_noticed_but_not_returned(damage):
    assert is_radiometric(DAMAGED[damage])
    assert raw_frame(DAMAGED[damage]) is None


@given(
    st.sampled_from([flir_jpeg(), flir_jpeg(RENDERING.T, pixels=encoded(COUNTS)), dji_jpeg()]),
    st.dictionaries(st.integers(2, 220), st.integers(0, 255), min_size=1, max_size=8),
)
def test_corrupt_headers_never_raise(jpeg, changes):
    corrupt = bytes(changes.get(position, byte) for position, byte in enumerate(jpeg))
    frame = raw_frame(corrupt)
    assert frame is None or frame.size == COUNTS.size


def test_real_flir_files_give_the_counts_that_were_extracted_from_them(shared):
    truths = sorted(shared.glob("data/*/thermal*/*.tif"))
    assert len(truths) == 7
    for truth in truths:
        jpeg = truth.parents[1] / "rjpeg" / f"{truth.stem}.jpg"
        was_held_upright = truth.stem.startswith("04")
        expected = np.rot90(np.asarray(Image.open(truth)), int(was_held_upright))
        assert_array_equal(raw_frame(jpeg.read_bytes()), expected)


def test_a_real_dji_frame_shows_what_its_rendering_does(shared):
    path = shared / "data/thermal-cameras/rjpeg/M3T/DJI_0002_R.JPG"
    frame, rendering = raw_frame(path.read_bytes()), np.asarray(Image.open(path).convert("L"))
    assert frame.shape == (512, 640)
    assert np.corrcoef(frame.ravel(), rendering.ravel())[0, 1] > 0.9
