"""Radar meets the optical product of its place and time, and the result keeps that one's name."""

import numpy as np
import pytest

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.archive.pairing import pair_by_layout
from support import products
from support.products import fuse, opened
from support.rasters import NORTH, WEST

RADAR = {"task": "sar-optical", "method": ["average"]}
OPTICAL = "S2B_MSIL2A_20240301T100021_N0510_R122_T33SWV_20240301T120000"
ASF = "S1A_IW_20240302T051000_DVP_RTC30_G_gpuned_1BC3"
OPERA = "OPERA_L2_RTC-S1_T085-181260-IW1_20240302T051000Z_20250913T222203Z_S1A_30_v1.0"
COG = (
    "S1A_IW_GRDH_1SDV_20240302T051000_20240302T051025_052000_064000_ABCD_COG.SAFE/{}/"
    "s1a-iw-grd-{}-20240302t051000-20240302t051025-052000-064000-00{}-cog.tiff"
)


@pytest.mark.parametrize(
    ("radar", "extras"),
    [
        (
            [f"{ASF}/{ASF}_{band}.tif" for band in ("VV", "VH")],
            [f"{ASF}/{ASF}{end}" for end in (".png", "_rgb.png", "_rgb.tif", "_ls_map.tif")],
        ),
        (
            [f"{OPERA}_{band}.tif" for band in ("VV", "VH")],
            [OPERA + end for end in ("_mask.tif", "_BROWSE.png")],
        ),
        (
            [COG.format("measurement", "vv", 1), COG.format("measurement", "vh", 2)],
            [COG.partition("{")[0] + "preview/icons/logo.png"],
        ),
    ],
)
def test_each_form_of_sentinel_1_pairs_with_the_optical_product_alone(radar, extras):
    optical = [f"{OPTICAL}.SAFE/T33SWV_20240301T100021_B0{band}.jp2" for band in (4, 3, 2)]
    extras = [*extras, f"{OPTICAL}.SAFE/HTML/banner_1.png"]
    pairing = pair_by_layout([*radar, *extras, *optical], ("sar", "optical"))
    assert pairing.scenes == {OPTICAL: (*radar, *optical)}
    assert (pairing.unpaired, pairing.ignored) == ({}, sorted(extras))


def test_another_tile_of_the_same_day_takes_no_name_that_is_in_use(archive, output):
    products.sentinel_1(archive, shift=150), products.sentinel_2(archive)
    [first] = fuse(archive, output, **RADAR).values()
    products.sentinel_2(archive, tile="33SVV", shift=300)
    rows = fuse(archive, output, **RADAR)
    assert (rows[OPTICAL], len(rows)) == (first, 2)
    assert first["time_gap_s"] == pytest.approx(19 * 3600 + 9 * 60 + 39, abs=0.1)
    assert opened(output, first).units == (None,) * 3


def test_a_tile_on_the_cut_between_two_slices_gets_both(archive, output):
    products.sentinel_2(archive)
    products.sentinel_1(archive, shift=-550, dot=(WEST + 105, NORTH - 305))
    products.sentinel_1(archive, shift=550, dot=(WEST + 545, NORTH - 305), second=25)
    [row] = fuse(archive, output, **RADAR).values()
    red = opened(archive, {"output": row["sources"][4]}).read(1)
    added = opened(output, row).read(1).astype(float) - red
    assert (row["files_per_role"], "incomplete" in row["doubts"]) == ([4, 3], False)
    assert "no terrain model" in row["warnings"][0]
    assert min(added[30, 10], added[30, 54]) > np.percentile(added, 95)


def test_radar_of_another_season_pairs_only_when_asked_to(archive, output):
    products.sentinel_2(archive), products.sentinel_1(archive, day="20240318")
    with pytest.raises(SettingsError, match="within 16 days"):
        fuse_archive(archive, output, **RADAR)
    assert list(fuse(archive, output, time_tolerance=20 * 86_400, **RADAR)) == [OPTICAL]
