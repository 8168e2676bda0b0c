"""Images that are located by RPCs or control points, and radar that is paired by place."""

import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import RPCTransformer

from fusion.errors import SettingsError
from pipelines import fuse_archive
from support import products
from support.products import UNPLACED, fuse, opened, pack, rpcs
from support.rasters import NORTH, WEST, fuse_files, landscape, write_raster

RADAR = {"task": "sar-optical", "method": ["maximum"]}


def ground(raster, row, col):
    with RPCTransformer(raster.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4) as transformer:
        return transformer.xy(row, col, raster.rpcs.height_off)


@pytest.mark.parametrize("tile", [None, 64])
def test_an_unprojected_order_is_sharpened_and_keeps_the_pans_rpcs(tmp_path, archive, output, tile):
    products.maxar(archive, level="1BS", seconds_apart=1)
    products.maxar(tmp_path / "projected")
    [row] = fuse(archive, output, tile=tile).values()
    [projected] = fuse(tmp_path / "projected", tmp_path / "o", tile=tile).values()
    raster = opened(output, row)
    assert_allclose(raster.read(), opened(tmp_path / "o", projected).read(), atol=1)
    assert raster.transform.is_identity
    for term in ("line_off", "samp_scale", "line_num_coeff", "lat_off"):
        assert_allclose(getattr(raster.rpcs, term), getattr(rpcs(128), term))


def test_rpcs_line_up_sources_of_different_extents_and_follow_the_crop(tmp_path):
    pan, bands = landscape(128, 4)
    model = rpcs(32)
    model.line_off, model.samp_off = model.line_off - 4, model.samp_off - 8
    pan = write_raster(tmp_path / "pan.tif", pan, **UNPLACED, rpcs=rpcs(128))
    whole = write_raster(tmp_path / "whole.tif", bands, **UNPLACED, rpcs=rpcs(32))
    part = write_raster(tmp_path / "part.tif", bands[4:, 8:], **UNPLACED, rpcs=model)
    raster, expected = fuse_files(pan, part)[0], fuse_files(pan, whole, name="all.tif")[0]
    assert raster.shape == (112, 96)
    assert_allclose(ground(raster, 10, 20), ground(expected, 26, 52), atol=1e-7)
    assert np.abs(raster.read().astype(int) - expected.read()[:, 16:, 32:]).mean() < 10


@pytest.mark.parametrize(
    ("sample", "sidecar"),
    [
        ("rpc_IKONOS.txt", "IMG_{}_R1C1_RPC.TXT"),
        ("20191015_073816_ssc1d3_0011_basic_l1a_panchromatic_dn_RPC.TXT", "IMG_{}_R1C1_RPC.TXT"),
        ("rpc_PLEIADES.xml", "RPC_{}.XML"),
        ("rpc_SPOT6.xml", "RPC_{}.XML"),
        ("rpc_WV2.xml", "IMG_{}.XML"),
    ],
)
def test_vendors_real_rpc_files_are_kept_as_gdal_reads_them(shared, tmp_path, sample, sidecar):
    files = []
    for name, pixels in zip(("-P1BS-1_P001", "-M1BS-1_P001"), landscape(32, 1), strict=True):
        tile = "" if "WV2" in sample else "_R1C1"
        files.append(write_raster(tmp_path / f"IMG_{name}{tile}.TIF", pixels, **UNPLACED))
        shutil.copy(shared / "data/deliveries/rpc" / sample, tmp_path / sidecar.format(name))
    raster = fuse_files(*files)[0]
    assert_allclose(ground(raster, 9, 9), ground(rasterio.open(files[0]), 9, 9), atol=1e-9, rtol=0)


def test_radar_is_warped_onto_the_optical_grid_by_its_control_points(archive, output):
    pack(products.sentinel_1(archive, dot=(WEST + 205, NORTH - 405)), ".zip", wrapped=True)
    red = next(products.sentinel_2(archive).rglob("*B04*"))
    [row] = fuse(archive, output, **RADAR).values()
    raster, optical = opened(output, row), rasterio.open(red)
    assert raster.transform == optical.transform
    added = raster.read(1).astype(float) - optical.read(1)
    centre = np.argwhere(added > added.max() / 2).mean(axis=0)
    assert_allclose(centre, (40, 20), atol=1)
    assert "no terrain model" in row["warnings"][0]


@pytest.mark.parametrize("folders", [("", ""), ("radar/2024", "optical")])
def test_radar_pairs_by_footprint_before_date(archive, output, folders):
    radar, optical = (archive / folder for folder in folders)
    products.sentinel_2(optical, day="20240301")
    products.sentinel_2(optical, day="20240310", tile="33SXV", shift=50_000)
    products.sentinel_1(radar, day="20240309")
    products.sentinel_1(radar, day="20240302", shift=50_000)
    rows = fuse(archive, output, **RADAR).values()
    days = {tuple(key.rpartition("202403")[2][:2] for key in row["sources"][::4]) for row in rows}
    assert days == {("09", "01"), ("02", "10")}


def test_radar_of_another_place_is_listed_and_not_fused(archive, output):
    products.sentinel_2(archive), products.sentinel_1(archive, shift=50_000)
    with pytest.raises(SettingsError, match="overlaps it"):
        fuse_archive(archive, output, **RADAR)


def test_one_swath_serves_every_tile_that_it_covers(archive, output):
    products.sentinel_1(archive, shift=150)
    products.sentinel_2(archive), products.sentinel_2(archive, tile="33SXV", shift=300)
    first, second = fuse(archive, output, **RADAR).values()
    assert_array_equal(first["sources"][:2], second["sources"][:2])
