"""Products are fused as they are delivered, and keep what their metadata says."""

import shutil
from datetime import datetime

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import fuse_archive
from pipelines.archive.pairing import pair_by_layout
from pipelines.storage import Store
from support import products
from support.commands import nightfuse
from support.images import read_rows
from support.products import LANDSAT, MAXAR, fuse, opened, pack
from support.rasters import landscape, write_raster

ROLES = ("pan", "multispectral")


def colours(raster):
    return [colour.name for colour in raster.colorinterp]


def physical(raster):
    """As any GDAL reader would have it."""
    return raster.read().T * raster.scales + raster.offsets


def test_a_bucket_of_three_satellites_is_sharpened_as_if_unpacked_by_hand(
    tmp_path, archive, output, bucket, with_report
):
    by_hand = tmp_path / "by-hand"
    products.landsat(by_hand), products.sentinel_2(by_hand), products.maxar(by_hand, tiles=1)
    pack(products.landsat(archive), ".tar")
    pack(products.sentinel_2(archive), ".zip", wrapped=True)
    pack(products.maxar(archive), ".zip", wrapped=True)
    for path in filter(lambda path: path.is_file(), archive.iterdir()):
        Store.at(bucket).publish(path.name, path.read_bytes())

    result = nightfuse("fuse", bucket, output, "--task", "pansharpen")

    assert result.returncode == 0, result.stdout + result.stderr
    rows = {row["sensor"]: row for row in read_rows(str(output))}
    expected = {row["sensor"]: row for row in fuse(by_hand, tmp_path / "expected").values()}
    assert set(rows) == set(expected) == {"landsat-9", "sentinel-2", "maxar"}
    for sensor, row in rows.items():
        ours, theirs = opened(output, row), opened(tmp_path / "expected", expected[sensor])
        assert_array_equal(ours.read(), theirs.read())
        for fact in ("transform", "crs", "scales", "offsets", "descriptions", "colorinterp"):
            assert getattr(ours, fact) == getattr(theirs, fact)
    assert opened(output, rows["sentinel-2"]).count == 10
    assert (output / "report.html").read_text().count('.jpg" alt="') >= 9


def test_landsat_keeps_its_reflectance_names_colours_and_time(archive, output):
    products.landsat(archive)
    [row] = fuse(archive, output).values()
    raster = opened(output, row)
    assert (raster.scales, raster.offsets) == ((2e-5,) * 3, (-0.1,) * 3)
    assert (raster.descriptions, colours(raster)) == (("B4", "B3", "B2"), ["red", "green", "blue"])
    assert row["taken_at"] == datetime(2024, 3, 1, 9, 41, 7, 500_000)
    assert (row["sensor"], row["crs"]) == ("landsat-9", "EPSG:32633")


def test_equal_ground_has_equal_reflectance_under_either_baseline_of_sentinel_2(archive, output):
    products.sentinel_2(archive, day="20210301", baseline="0300")
    products.sentinel_2(archive, day="20240301", baseline="0510")
    old, new = (opened(output, row) for row in fuse(archive, output).values())
    assert (old.offsets[0], new.offsets[0]) == (0, -0.1)
    truth = landscape(64, bands=6)[1].mean(axis=(0, 1)) / 10_000
    assert_allclose(physical(new).mean(axis=(0, 1))[:6], truth, atol=2e-4)
    assert_allclose(physical(old), physical(new), atol=2e-4)


def test_a_safe_folder_can_be_the_input_itself(archive, output):
    [row] = fuse(products.sentinel_2(archive), output).values()
    assert opened(output, row).offsets[0] == -0.1


def test_maxar_bands_are_in_radiance_and_show_in_true_colour(archive, output):
    products.maxar(archive)
    [row] = fuse(archive, output).values()
    raster = opened(output, row)
    assert raster.descriptions == ("blue", "green", "red", "nir")
    assert colours(raster) == ["blue", "green", "red", "undefined"]
    assert_allclose(raster.scales, [0.2, 0.4, 0.6, 0.8])
    assert not any("BROWSE" in key for key in row["sources"])


def test_bands_are_chosen_by_the_names_that_the_product_gives_them(archive, output):
    products.maxar(archive)
    [row] = fuse(archive, output, bands={"multispectral": ["nir", "red"]}).values()
    assert_allclose(opened(output, row).scales, [0.8, 0.6])


def test_a_pleiades_bundle_is_one_scene_without_seams(tmp_path, archive, output):
    products.pleiades(archive)
    pan, bands = landscape(128, 4, 4)
    write_raster(tmp_path / "whole/pan.tif", pan, 0.5)
    write_raster(tmp_path / "whole/ms.tif", bands, 2)
    [row], [whole] = (
        fuse(archive, output).values(),
        fuse(tmp_path / "whole", tmp_path / "o").values(),
    )
    raster = opened(output, row)
    assert_array_equal(raster.read(), opened(tmp_path / "o", whole).read())
    assert raster.descriptions == ("red", "green", "blue", "nir")
    assert_allclose(raster.scales, [1 / 12, 1 / 11, 1 / 10, 1 / 13])
    assert (row["sensor"], row["taken_at"].date().isoformat()) == ("pleiades", "2024-03-01")


@pytest.mark.parametrize("level", ["2AS", "1BS"])
def test_a_missing_tile_is_never_passed_over(archive, output, level):
    [tile] = products.maxar(archive, level=level).rglob("*-P*R2C2*")
    tile.unlink()
    fuse_archive(archive, output, task="pansharpen", metrics=[])
    [row] = read_rows(str(output))
    assert "incomplete" in row["doubts"] if level == "2AS" else "R2C2 is missing" in row["error"]


@pytest.mark.parametrize("level", ["1BS", "2AS", "3DS", "3DM"])
def test_parts_of_an_order_are_never_crossed(level):
    def key(kind, part, time):
        return MAXAR.format(kind=kind + level, tile="", part=part).replace("100501", time) + ".TIF"

    fourth = key("P", "P004", "100501"), key("M", "P004", "100502")
    fifth = key("P", "P005", "100502"), key("M", "P005", "100503")
    browse = [name.replace(".TIF", "-BROWSE.JPG") for name in fourth]
    pairing = pair_by_layout([*fourth, *fifth, *browse], ROLES)
    assert sorted(pairing.scenes.values()) == [fourth, fifth]
    assert pairing.ignored == sorted(browse)


@pytest.mark.parametrize(
    "keys",
    [
        (
            "PROD_SPOT6_001/IMG_SPOT6_P_001_A/IMG_SPOT6_P_202403011005011_ORT_123_R1C1.JP2",
            "PROD_SPOT6_001/IMG_SPOT6_MS_001_A/IMG_SPOT6_MS_202403011005024_ORT_124_R1C1.JP2",
        ),
        (
            "20240301_100501_ssc1d3_0011_panchromatic.tif",
            "20240301_100501_ssc1d3_0011_analytic.tif",
        ),
    ],
)
def test_the_names_of_spot_and_planet_pair(keys):
    assert list(pair_by_layout(keys, ROLES).scenes.values()) == [keys]


def test_each_sensor_may_have_its_own_bands_and_settings(archive, output):
    products.landsat(archive, cloud=np.s_[:8]), products.sentinel_2(archive, cloud=np.s_[:8])
    products.maxar(archive, tiles=1)
    sensors = {
        "sentinel-2": {"bands": {"multispectral": ["B11"]}, "clouds": "mask"},
        "maxar": {"bands": {"multispectral": ["red", "nir"]}},
    }
    rows = fuse(archive, output, sensors=sensors, clouds="ignore").values()
    assert {
        row["sensor"]: (opened(output, row).descriptions, row["valid_fraction"]) for row in rows
    } == {
        "landsat-9": (("B4", "B3", "B2"), 1),
        "sentinel-2": (("B11",), 0.75),
        "maxar": (("red", "nir"), 1),
    }


def test_a_product_that_is_both_packed_and_unpacked_is_one_scene(archive, output):
    pack(products.landsat(archive), ".tar")
    products.landsat(archive / "unpacked")
    [row] = fuse(archive, output).values()
    assert row["sources"][0].startswith("unpacked/")


def test_a_product_without_its_metadata_says_that_it_is_in_counts(archive, output):
    (products.landsat(archive) / f"{LANDSAT}_MTL.txt").unlink()
    [row] = fuse(archive, output).values()
    assert row["warnings"] == [
        f"there is no {LANDSAT}_MTL.txt, so the result has no scale or offset"
    ]


def test_damaged_metadata_fails_its_scene_by_name(archive, output):
    document = products.landsat(archive) / f"{LANDSAT}_MTL.txt"
    document.write_text(document.read_text()[:150])
    [failure] = fuse_archive(archive, output, task="pansharpen").failures
    assert "_MTL.txt: the file is truncated" in failure.error


def test_the_real_landsat_9_tar_equals_its_unpacked_files(shared, tmp_path, output):
    [tar] = (shared / "data/deliveries/landsat9-tar").iterdir()
    shutil.unpack_archive(tar, tmp_path / "loose", filter="data")
    [row], [loose] = (
        fuse(tar.parent, output).values(),
        fuse(tmp_path / "loose", tmp_path / "o").values(),
    )
    raster = opened(output, row)
    assert_array_equal(raster.read(), opened(tmp_path / "o", loose).read())
    assert (raster.scales[0], raster.offsets[0], raster.nodata) == (2e-5, -0.1, 0)
    with rasterio.open(next((tmp_path / "loose").glob("*QA_PIXEL.TIF"))) as file:
        quality = file.read(1)
    cloud = np.mean(quality[quality & 1 == 0] & 0b1110 > 0)
    assert row["cloud_fraction"] == pytest.approx(cloud, abs=0.02)
