import pytest

from pipelines.archive.describing import describe_scene
from pipelines.archive.pairing import pair_by_layout
from pipelines.config.jobs import SceneConfig

PAN, SAR, THERMAL = ("pan", "multispectral"), ("sar", "optical"), ("infrared", "visible")
OLI = "LC09_L1TP_016037_20220813_20220814_02_T1"
ETM = "LE07_L1TP_016037_20020813_20200916_02_T1"
LEVEL_2 = "LC08_L2SP_001062_20201031_20201106_02_T2"
S1 = "S1A_IW_GRDH_1SDV_{0}T010800_{0}T010825_032904_03CFBA_D457"
S2 = "{0}T054639_{0}T054831_T43RCP"


def files(template, bands):
    return [template.format(band) for band in bands.split()]


@pytest.mark.parametrize(
    ("roles", "template", "first", "second", "unused"),
    [
        (PAN, OLI + "_{}.TIF", "B8", "B4 B3 B2", "B1 B10 QA_PIXEL SZA"),
        (PAN, ETM + "_{}.TIF", "B8", "B3 B2 B1 B4", "B5 B6_VCID_1 GM_B1"),
        (THERMAL, ETM + "_{}.TIF", "B6_VCID_1", "B3 B2 B1", "B6_VCID_2 B8"),
        (THERMAL, LEVEL_2 + "_{}.TIF", "ST_B10", "SR_B4 SR_B3 SR_B2", "SR_B5 ST_QA ST_EMIS"),
        (PAN, "tiles/19/U/DP/2017/7/29/0/{}.jp2", "B02 B08", "B05 B8A B11", "B01 TCI"),
        (PAN, "S2A_19UDP_20170729_0_L2A/{}.tif", "B02 B03", "B11 B12", "SCL"),
        (PAN, "x_{}.tif", "pan", "red green blue nir", ""),
        (PAN, "x_{}.tif", "pan", "B1 B2 B10", ""),
        (PAN, "{}.tif", "pan/1", "ms/1_B1 ms/1_B2", ""),
        (PAN, "{}.TIF", "o_PAN/17AUG01-P2AS-05_P001", "o_MUL/17AUG01-M2AS-05_P001", ""),
        (SAR, "{}.tif", "s1_7/a_s1_7_p30", "s2_7/a_s2_7_p30", ""),
        (SAR, "{}.tif", "radar/1_VV radar/1_VH", "opt/1", ""),
        (SAR, "{}.tif", "s1/1/VV", "s2/1/B4 s2/1/B3 s2/1/B2", "s2/1/B8"),
        (SAR, "p/{}.tif", S1.format(20200607), "S2A_MSIL2A_20200604T054639_T43RCP", ""),
    ],
)
def test_roles_get_their_bands_and_the_rest_is_ignored(roles, template, first, second, unused):
    first, second, unused = (files(template, bands) for bands in (first, second, unused))
    pairing = pair_by_layout(sorted(first + second + unused), roles)
    assert list(pairing.scenes.values()) == [(*first, *second)]
    assert (pairing.unpaired, pairing.ignored) == ({}, sorted(unused))
    counts = (len(first), len(second))
    assert list(pairing.files_per_role.values()) == ([] if counts == (1, 1) else [counts])


def test_level_2a_gives_each_band_at_its_own_pixel_size():
    def at(size, bands):
        return files(f"x.SAFE/IMG_DATA/R{size}m/T19UDP_20170729T153601_{{}}_{size}m.jp2", bands)

    used = at(10, "B02 B08") + at(20, "B05 B8A")
    pairing = pair_by_layout(used + at(20, "B02 SCL") + at(60, "B01 B02 B05"), PAN)
    assert (list(pairing.scenes.values()), pairing.unpaired) == ([tuple(used)], {})


def test_two_processing_dates_are_never_mixed():
    later = OLI.replace("20220814", "20230101")
    whole, partial = files(OLI + "_{}.TIF", "B8 B4 B3 B2"), files(later + "_{}.TIF", "B8 B4 B2")
    pairing = pair_by_layout(whole + partial, PAN)
    assert pairing.scenes == {OLI: tuple(whole)}
    assert "lacks B3" in pairing.unpaired[partial[0]]
    apart = pair_by_layout([partial[0], *whole[1:]], PAN, time_tolerance=1e9)
    assert not apart.scenes


@pytest.mark.parametrize("bands", ["SR_B2 SR_B3 SR_B4 ST_B10", "ST_B10"])
def test_level_2_is_told_first_that_it_has_no_pan_band(bands):
    pairing = pair_by_layout(["A.png", *files(LEVEL_2 + "_{}.TIF", bands)], PAN)
    assert "Level-2 has no pan band" in next(iter(pairing.unpaired.values()))


def test_bands_option_chooses_and_orders_files_but_leaves_a_stacked_file():
    keys = [*files(OLI + "_{}.TIF", "B2 B3 B4 B5 B8"), "pan.tif", "ms.tif"]
    assert pair_by_layout(keys, PAN, bands={"multispectral": ["b05", "B2"]}).scenes == {
        OLI: tuple(files(OLI + "_{}.TIF", "B8 B5 B2")),
        "scene": ("pan.tif", "ms.tif"),
    }


def test_names_that_only_look_like_bands_pair_one_by_one():
    keys = files("{}.tif", "pan/site_B1 pan/site_B2 ms/site_B1 ms/site_B2")
    assert list(pair_by_layout(keys, PAN).scenes) == ["site_B1", "site_B2"]


def test_visits_to_one_place_pair_by_nearest_date():
    radar = [f"s1/7/{S1.format(day)}/VV.tif" for day in (20200607, 20200901, 20201220)]
    june, august, elsewhere = (
        files(f"s2a/{place}/{S2.format(day)}/{{}}.tif", "B4 B3 B2")
        for place, day in [(7, 20200604), (7, 20200825), (8, 20201220)]
    )
    pairing = pair_by_layout(radar + june + august + elsewhere, SAR)
    assert list(pairing.scenes.values()) == [(radar[0], *june), (radar[1], *august)]
    assert list(pairing.unpaired) == sorted([radar[2], *elsewhere])


@pytest.mark.parametrize(
    ("key", "band", "nodata"),
    [
        (f"https://host/{OLI}_B10.TIF", "B10", 0),
        (f"{LEVEL_2}_SR_B4.TIF", "B4", 0),
        (f"{OLI}_QA_PIXEL.TIF", None, None),
        ("B8A.jp2", "B8A", 0),
        ("T19UDP_20170729T153601_B02_10m.jp2", "B2", 0),
        ("s1-vh.tiff", "VH", None),
        ("x_b04.tif", "B4", None),
        ("x_VV_VH.tif", None, None),
    ],
)
def test_name_tells_the_band_and_the_untagged_fill(key, band, nodata):
    [part] = describe_scene("", [key], (), SceneConfig().source_options, {}.get).parts
    assert (part.band, part.fill) == (band, nodata)
