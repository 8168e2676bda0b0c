"""GDAL must read what the tiles' blocks are joined into, as it reads its own COGs."""

import io

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fusion.engine.tiles import cut_tiles
from fusion.sources.source import Pixels
from pipelines import StorageError
from pipelines.formats.cog import Layout, StoredTile, describing_tags, encode_tile, join_tiles
from pipelines.formats.picture import Band, Metadata
from pipelines.storage import Span, Spliced, Store

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def staged_tiles(values, valid, side, nodata=None):
    layout = Layout(values.shape[:2], values.shape[2], values.dtype, nodata, side)
    return layout, [
        encode_tile(layout, (rows.start, cols.start), part, {})
        for (rows, cols), _ in cut_tiles(layout.shape, side)
        for part in [Pixels(values[rows, cols], None if valid is None else valid[rows, cols])]
    ]


def joined(layout, staged, bands=()):
    tiles, metadata = [StoredTile(Spliced.of_bytes(t).read) for t in staged], Metadata(bands=bands)
    return join_tiles(layout, tiles, lambda fill: describing_tags(layout, fill, metadata, 1, {}))


def noise(shape, dtype):
    return np.random.default_rng(0).integers(1, 120, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (33, 70, 3), (530, 21, 6)])
def test_every_type_comes_back_exactly(shape, dtype):
    values = noise(shape, dtype) - np.array(60 * (dtype[0] != "u"), dtype)
    with rasterio.open(joined(*staged_tiles(values, None, 48)).open()) as raster:
        assert (raster.nodata, raster.dtypes[0]) == (None, values.dtype.name)
        assert_array_equal(np.moveaxis(raster.read(), 0, -1), values)


@pytest.mark.parametrize("side", [64, 256, 2048])
@pytest.mark.parametrize(("dtype", "nodata"), [("u2", None), ("u2", 0), ("f4", None)])
def test_overviews_are_means_of_the_valid_pixels_whatever_the_tiles(side, dtype, nodata):
    values, valid = noise((264, 1100, 2), dtype), np.ones((264, 1100), bool)
    valid[20:100, 8:300] = valid[200, 700] = False
    file, image = joined(*staged_tiles(values, valid, side, nodata)), np.ma.array(values)
    image[~valid] = np.ma.masked
    for level in (None, 0, 1):
        with rasterio.open(file.open(), **{} if level is None else {"overview_level": level}) as r:
            found = r.read(masked=True).transpose(1, 2, 0)
        assert_array_equal(np.ma.getmaskarray(found), image.mask)
        assert_allclose(found.filled(0), image.filled(0), atol=1)
        if level != 1:
            image = image.reshape(len(image) // 2, 2, -1, 2, 2).mean(axis=(1, 3))


def test_a_colour_picture_opens_in_colour_in_programs_that_are_not_gdal():
    values = noise((40, 70, 3), "u1")
    with Image.open(io.BytesIO(joined(*staged_tiles(values, None, 48)).read())) as picture:
        assert picture.mode == "RGB"
        assert_array_equal(picture, values)


@pytest.mark.parametrize("colours", ["red green blue undefined", "blue green red undefined"])
def test_bands_keep_their_colours_and_a_fourth_is_no_alpha(colours):
    bands = tuple(Band(colour=colour) for colour in colours.split())
    file = joined(*staged_tiles(noise((9, 9, 4), "u1"), None, 16), bands)
    with rasterio.open(file.open()) as raster:
        assert [colour.name for colour in raster.colorinterp] == colours.split()


@pytest.mark.parametrize("is_big", [False, True])
def test_the_layout_is_a_cogs_and_a_file_over_4_gb_is_a_bigtiff(monkeypatch, is_big):
    if is_big:
        monkeypatch.setattr("pipelines.formats.cog.joining._LARGEST_CLASSIC_BYTES", 1000)
    values, bands = noise((600, 1100, 1), "u1"), (Band(name="réflectance µ"),)
    file = joined(*staged_tiles(values, values[..., 0] > 1, 512), bands)
    assert file.read(0, 3) == (b"II+" if is_big else b"II*")
    with rasterio.open(file.open()) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (raster.overviews(1), raster.descriptions) == ([2, 4], ("réflectance µ",))
        assert_array_equal(raster.read(1, masked=True).filled(1), values[..., 0])
        blocks = [(1, "0_0"), (0, "0_0"), (0, "1_0"), (None, "0_0"), (None, "2_0"), (None, "0_1")]
        offsets = [
            raster.get_tag_item(f"BLOCK_OFFSET_{b}", "TIFF", 1, level) for level, b in blocks
        ]
    assert offsets == sorted(offsets, key=int)


@pytest.mark.parametrize("place", [3, 12, 40, -5])
def test_a_changed_byte_in_a_staged_tile_is_noticed(place):
    layout, staged = staged_tiles(noise((40, 40, 1), "u2"), None, 32)
    damaged = bytearray(staged[1])
    damaged[place] ^= 1
    with pytest.raises(StorageError, match="staged tile is damaged"):
        joined(layout, [staged[0], bytes(damaged), *staged[2:]]).read()


def test_a_large_file_is_published_in_parts_and_whole_or_not_at_all(place, monkeypatch):
    monkeypatch.setattr("pipelines.storage.store._ONE_REQUEST_BYTES", 0)
    monkeypatch.setattr("pipelines.storage.s3._PART_BYTES", 5 * 2**20)
    store, parts = Store.at(place), [bytes([n]) * 3_000_001 for n in range(4)]

    def failing():
        raise StorageError("lost")

    with pytest.raises(StorageError, match="lost"):
        store.publish_file("a.tif", Spliced([*map(Span.of, parts), Span(failing, 0, 1)]))
    assert not store.list()
    version = store.publish_file("a.tif", Spliced([*map(Span.of, parts)]))
    assert store.read("a.tif", version) == b"".join(parts)
    assert store.read_range("a.tif", 3_000_000, 2) == b"\0\1"
