import pytest

from pipelines.archive.pairing import pair_by_layout

PAIR, STACK = ("infrared", "visible"), ("frame",)
MEDICAL, PAN, SAR = ("anatomical", "functional"), ("pan", "multispectral"), ("sar", "optical")
LEVEL_1 = "LC08_L1TP_016037_20170813_20170814_01_RT"
LEVEL_2 = "LC08_L2SP_001062_20201031_20201106_02_T2"


@pytest.mark.parametrize(
    ("archive", "roles", "scenes", "unpaired", "example"),
    [
        ("tno-test", PAIR, 38, 0, "7"),
        ("roadscene-train", PAIR, 180, 0, "7"),
        ("roadscene-test", PAIR, 40, 0, "7"),
        ("m3fd", PAIR, 4, 0, "00365"),
        ("msrs", PAIR, 12, 4, "00004N"),
        ("m3svd-frames", PAIR, 8, 0, "Enhance/0111_1753/0000"),
        ("m3svd-video", PAIR, 1, 0, "0111_1716"),
        ("flir-commons", PAIR, 3, 7, "04 - AFCIs_Infrared"),
        ("drone-wiris", PAIR, 3, 0, "12-09-57-454"),
        ("thermal-cameras", PAIR, 1, 4, "FLIR"),
        ("harvard-medical", MEDICAL, 18, 0, "CT-MRI/2013"),
        ("harvard-medical/CT-MRI", MEDICAL, 6, 0, "2013"),
        ("harvard-medical/PET-MRI", MEDICAL, 6, 0, "25049"),
        ("harvard-medical/SPECT-MRI", MEDICAL, 6, 0, "3026"),
        ("pansharpen-4x", PAN, 1, 0, "scene"),
        ("landsat8-l1", PAN, 1, 0, f"{LEVEL_1}/{LEVEL_1}"),
        ("landsat8-l1", PAIR, 1, 0, f"{LEVEL_1}/{LEVEL_1}"),
        ("landsat8-l2", PAIR, 1, 0, f"{LEVEL_2}/{LEVEL_2}"),
        ("sentinel2-jp2", PAN, 1, 0, "tiles/19/U/DP/2017/7/29/0"),
        ("ssl4eo-sar-optical", SAR, 1, 0, "0000200/20200604T054639_20200604T054831_T43RCP"),
        ("lytro", STACK, 24, 0, "Triple Series/lytro-01"),
        ("mffw", STACK, 8, 0, "mffw_01/mffw_01"),
        ("mfi-whu", STACK, 6, 0, "MFI-WHU_01"),
        ("multifocus-gray", STACK, 8, 0, "g_01"),
        ("focus-stack-pcb", STACK, 1, 1, "pcb/pcb"),
        ("exposure-pairs", STACK, 4, 0, "Farmhouse/Farmhouse"),
        ("exposure-sequences", STACK, 3, 0, "chair/chairs"),
    ],
)
def test_published_archive_pairs_without_options(shared, archive, roles, scenes, unpaired, example):
    root = shared / "data" / archive
    keys = [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]
    pairing = pair_by_layout(keys, roles)
    assert (len(pairing.scenes), len(pairing.unpaired)) == (scenes, unpaired)
    assert example in pairing.scenes
