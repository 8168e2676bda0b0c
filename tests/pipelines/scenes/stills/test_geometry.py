"""Sources on different grids."""

import cv2
import numpy as np
import pytest
import rasterio.warp
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

import fusion
from support.commands import assert_refused, nightfuse
from support.images import defocused, encoded, photograph, psnr, read_image, texture
from support.rasters import NORTH, UTM, WEST, fuse_files, landscape, pixels_of, write_raster

METHODS = ["gram-schmidt", "local-regression", "sparse-pansharpen"]


def centre_of_mass(raster):
    """On the map, of what stands out from the median."""
    band = raster.read(1).astype(float)
    weights = band - np.median(band)
    rows, cols = np.indices(band.shape) + 0.5
    return raster.transform @ (np.average(cols, weights=weights), np.average(rows, weights=weights))


@pytest.mark.parametrize("method", METHODS)
def test_a_dot_keeps_its_place_on_an_inset_pan_grid(tmp_path, method):
    bands, pan = np.full((32, 32, 3), 1000, np.uint16), np.full((63, 63), 1000, np.uint16)
    bands[12, 20] = 5000
    pan[23:26, 39:42] += np.outer([20, 40, 20], [25, 50, 25]).astype(np.uint16) * 2
    fused, _ = fuse_files(
        write_raster(tmp_path / "pan.tif", pan, 15, inset=7.5),
        write_raster(tmp_path / "ms.tif", bands),
        flags=["--method", method],
    )
    assert (fused.shape, fused.transform.c, fused.res) == ((63, 63), WEST + 7.5, (15, 15))
    assert_allclose(centre_of_mass(fused), (WEST + 20.5 * 30, NORTH - 12.5 * 30), atol=1.5, rtol=0)


def test_a_wider_pan_gives_the_overlap(tmp_path):
    pan, bands = landscape()
    ms = write_raster(tmp_path / "ms.tif", bands)
    exact = pixels_of(fuse_files(write_raster(tmp_path / "pan.tif", pan, 15), ms)[0])
    wider = write_raster(tmp_path / "wide.tif", np.pad(pan, 7, "edge"), 15, inset=-7 * 15)
    fused, _ = fuse_files(wider, ms)
    assert (fused.shape, fused.transform.c) == (pan.shape, WEST)
    assert_array_equal(pixels_of(fused), exact)


@pytest.mark.parametrize("crs", ["EPSG:32634", "EPSG:4326"])
def test_bands_in_another_crs_land_on_the_pan_grid(tmp_path, crs):
    pan, bands = landscape()
    bands = cv2.GaussianBlur(bands, (0, 0), 1)  # So that warping there and back loses little.
    pan_file, ms = (
        write_raster(tmp_path / "pan.tif", pan, 15),
        write_raster(tmp_path / "ms.tif", bands),
    )
    exact = pixels_of(fuse_files(pan_file, ms)[0])
    with rasterio.open(ms) as raster:
        warped, transform = rasterio.warp.reproject(
            raster.read(), src_transform=raster.transform, src_crs=raster.crs, dst_crs=crs,
            dst_nodata=0, resampling=rasterio.enums.Resampling.lanczos,
        )  # fmt: skip
    other = write_raster(
        tmp_path / "other.tif", warped.transpose(1, 2, 0), crs=crs, transform=transform, nodata=0
    )
    fused = pixels_of(fuse_files(pan_file, other)[0]).astype(float)
    tiled = pixels_of(fuse_files(pan_file, other, flags=["--tile", 40], name="tiled.tif")[0])
    assert fused.mask.mean() < 0.05
    assert np.abs(fused - exact).mean() < 0.1 * exact[..., 0].std()
    assert np.abs(fused - tiled).max() <= 1


def test_a_dot_keeps_its_place_across_two_crs(tmp_path):
    dot = np.full((41, 41), 10, np.uint8)
    dot[19:22, 19:22] += np.outer([7, 14, 7], [7, 14, 7]).astype(np.uint8)
    place = WEST + 611, NORTH - 787
    [x], [y] = rasterio.warp.transform(UTM, "EPSG:32634", *zip(place))
    transform = rasterio.transform.from_origin(x - 20.5 * 30, y + 20.5 * 30, 30, 30)
    fused, _ = fuse_files(
        write_raster(tmp_path / "ir.tif", dot, crs="EPSG:32634", transform=transform),
        write_raster(tmp_path / "vis.tif", np.full((100, 100), 10, np.uint8), 15),
        task="infrared-visible",
        flags=["--method", "average"],
    )
    assert_allclose(centre_of_mass(fused), place, atol=1.5, rtol=0)


@pytest.mark.parametrize("task", ["pansharpen", "infrared-visible"])
@pytest.mark.parametrize("place", [{"inset": 90_000}, {"crs": "EPSG:32720"}])
def test_footprints_that_do_not_overlap_give_no_image(tmp_path, task, place):
    pan, bands = landscape()
    files = (
        write_raster(tmp_path / "a.tif", pan, 15),
        write_raster(tmp_path / "b.tif", bands, **place),
    )
    result = nightfuse("scene", *files, "-o", tmp_path / "f.tif", "--task", task)
    assert_refused(result, "a.tif", "do not overlap")
    assert not (tmp_path / "f.tif").exists()


def test_too_few_control_points_are_refused_with_the_remedy(tmp_path):
    pan, bands = landscape()
    points = [GroundControlPoint(r, c, WEST + c, NORTH - r) for r, c in [(0, 0), (0, 9)]]
    sar = write_raster(tmp_path / "sar.tif", pan, transform=None, gcps=points)
    optical = write_raster(tmp_path / "optical.tif", bands)
    result = nightfuse("scene", sar, optical, "-o", tmp_path / "f.tif", "--task", "sar-optical")
    assert_refused(result, "sar.tif", "control points", "gdalwarp")


def test_swapped_sources_are_refused():
    with pytest.raises(fusion.InputError, match="swapped"):
        fusion.fuse(landscape()[::-1], "pansharpen")


def shifted_and_inverted(visible):
    return 255 - np.roll(cv2.cvtColor(visible, cv2.COLOR_RGB2GRAY), (-3, 5), axis=(0, 1))


@pytest.mark.parametrize("register", ["shift", "affine", "5,-3", [[1, 0, 5], [0, 1, -3]]])
def test_a_shifted_infrared_frame_is_aligned(register):
    visible = photograph()[100:340, 150:470]
    aligned = [255 - cv2.cvtColor(visible, cv2.COLOR_RGB2GRAY), visible]
    expected = fusion.fuse(aligned, method="average")[8:-8, 8:-8]
    pair = [shifted_and_inverted(visible), visible]
    assert psnr(fusion.fuse(pair, method="average", register=register)[8:-8, 8:-8], expected) > 38
    assert psnr(fusion.fuse(pair, method="average")[8:-8, 8:-8], expected) < 25


def test_an_unsure_registration_says_so():
    with pytest.warns(fusion.FusionWarning, match="registration of infrared to visible is unsure"):
        fusion.fuse([texture(200, 200), texture(200, 200, 1)], method="average", register="shift")


def test_a_given_transform_joins_different_shapes_and_the_visible_goes_on_beyond():
    infrared, visible = np.full((20, 20), 250, np.uint8), texture(60, 90)
    fused = fusion.fuse(
        [infrared, visible], method="maximum", register=[[0.5, 0, -10], [0, 0.5, 0]]
    )
    assert fused[:34, 26:54].min() == 250
    assert_array_equal(fused[:, 62:], visible[:, 62:])


def test_a_stack_that_grows_by_1_percent_a_frame_has_no_double_edges(tmp_path):
    sharp, files = photograph()[60:360, 100:500], []
    for number, frame in enumerate(defocused(sharp, 12)):
        zoom = cv2.getRotationMatrix2D((199.5, 149.5), 0, 1.01**number)
        files.append(tmp_path / f"f{number + 1}.png")
        files[-1].write_bytes(
            encoded(cv2.warpAffine(frame, zoom, (400, 300), flags=cv2.INTER_CUBIC))
        )

    def closeness(*flags):
        nightfuse("scene", *files, "-o", tmp_path / "out.png", "--task", "multi-focus", *flags)
        return psnr(read_image(tmp_path / "out.png")[20:-20, 25:-25], sharp[20:-20, 25:-25])

    assert closeness() > max(closeness("--register", "none") + 6, 25)
