import pytest

from pipelines.pairing import pair_by_layout

PAIR, STACK = ("infrared", "visible"), ("frame",)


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
