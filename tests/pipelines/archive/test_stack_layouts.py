import pytest

from pipelines.archive.pairing import pair_by_layout
from pipelines.words import skips_a_number

ROLES = ("frame",)

LAYOUTS = [
    {"x-01": "x-01-A.jpg x-01-B.jpg", "x-02": "x-02-A.jpg x-02-B.jpg x-02-C.jpg"},
    {"g_01": "g_01_1.tif g_01_2.tif", "g_02": "g_02_1.tif g_02_2.tif"},
    {"clock": "clockA.png clockB.png", "1": "1a.png 1b.png"},
    {"cup": "cup_near.png cup_far.png", "pen": "pen-Left.png pen-Right.png"},
    {"01": "near_01.png far_01.png", "02": "near_02.png far_02.png"},
    {"01": "A_01.png B_01.png", "02": "A_02.png B_02.png"},
    {"a": "a_1.png a_2.png", "b": "b_1.png b_2.png"},
    {"left_wing": "left_wing_1.png left_wing_2.png"},
    {"m_01": "A_jpg/m_01_A.jpg B_jpg/m_01_B.jpg", "m_02": "A_jpg/m_02_A.jpg B_jpg/m_02_B.jpg"},
    {"1": "source_1/1.png source_2/1.png", "2": "source_1/2.png source_2/2.png"},
    {"x_1": "source_1/x_1.png source_2/x_1.png", "x_2": "source_1/x_2.png source_2/x_2.png"},
    {"x": "source_1/x_1.png source_2/x_2.png", "y": "source_1/y_1.png source_2/y_2.png"},
    {"c/1": "A/c/1.png B/c/1.png", "c/2": "A/c/2.png B/c/2.png"},
    {"a": "near/a.png far/a.png", "b": "near/b.png far/b.png"},
    {"test/1": "testA/1.png testB/1.png", "train/1": "trainA/1.png trainB/1.png"},
    {"s1": "s1/1.png s1/2.png", "s2": "s2/1.png s2/2.png"},
    {"1": "1/A.png 1/B.png", "2": "2/A.png 2/B.png"},
    {"a/f": "a/f1.png a/f2.png a/f12.png", "b/f": "b/f1.png b/f2.png"},
    {"a/x": "a/x-A.png a/x-B.png", "b/x": "b/x-A.png b/x-B.png"},
    {"x": "x/1.png x/2.png", "y": "y/1.png y/2.png"},
    {"Farmhouse": "Farmhouse_a.png FarmHouse_B.png"},
    {"hall": "hall_-2ev.jpg hall_0ev.jpg hall_+2ev.jpg"},
    {"scene": "1.png 2.png"},
    {"DSC": "DSC_9998.jpg DSC_9999.jpg DSC_0001.jpg DSC_0002.jpg"},
    {"x": "x_1.jpg x_250.jpg x_999.jpg x_4000.jpg"},
    {
        "x_20261225_120000": "x_20261225_120000_1.jpg x_20261225_120000_2.jpg "
        "x_20261225_120031_3.jpg",
        "x_20261225_120033": "x_20261225_120033_1.jpg x_20261225_120034_2.jpg",
    },
    {
        "20261225_120000": "20261225_120000_1.jpg 20261225_120000_2.jpg",
        "20261225_120020": "20261225_120020_3.jpg 20261225_120020_4.jpg",
    },
    {"x_20261225_115959": "x_1_20261225_115959.jpg x_2_20261225_120000.jpg"},
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: next(iter(layout.values())))
def test_layout_is_stacked_in_order_and_named(layout):
    scenes = {name: tuple(frames.split()) for name, frames in layout.items()}
    keys = [key for frames in scenes.values() for key in reversed(frames)]
    assert pair_by_layout(keys, ROLES).scenes == scenes


@pytest.mark.parametrize(
    ("frames", "strays"),
    [
        ("p/p_001.jpg p/p_002.jpg", "p/expected.jpg p/fused.jpg p/fused_1.jpg p/fused_2.jpg"),
        ("x_A.jpg x_B.jpg", "x_F.jpg x_GT.jpg x.jpg"),
        ("x_1.jpg x_2.jpg", "x_F.jpg"),
        ("x-01-A.jpg x-01-B.jpg", "x-02-A.jpg x-03-A.jpg x-04-B.jpg"),
        ("x-1-A.jpg x-1-B.jpg x-2-A.jpg x-2-B.jpg", "x-1.jpg x-2.jpg"),
        ("A/1.png B/1.png A/2.png B/2.png", "A/3.png A/4.png sharp/1.png sharp/2.png"),
        ("", "source_1/1.png source_1/2.png"),
        ("", "x_1.png x_1.jpg x_2.png"),
        ("", "x_1.png x_2.png x_A.png x_B.png"),
    ],
)
def test_files_outside_a_stack_are_listed_not_fused(frames, strays):
    pairing = pair_by_layout(frames.split() + strays.split(), ROLES)
    assert list(pairing.unpaired) == sorted(strays.split())


@pytest.mark.parametrize(
    ("frames", "lacks_one"),
    [
        ("9997 9998 9999 0001 0002", False),
        ("9997 9998 9999 0000 0001", False),
        ("9996 9997 9998 0001 0002", True),
        ("20261225_120000 20261225_120001 20261225_120002 20261225_120004", False),
        ("20261225_120000_1 20261225_120000_2 20261225_120001_3 20261225_120001_5", True),
    ],
)
def test_a_gap_is_told_by_the_counter_and_not_by_its_rollover_or_a_time(frames, lacks_one):
    assert skips_a_number(f"x_{frame}.jpg" for frame in frames.split()) == lacks_one


def test_tiffs_that_make_no_stack_are_each_taken_for_one():
    keys = ["a/cell.tif", "a/leaf_1.TIFF", "a/fused.tif", "a/x.png"]
    keys += ["b/f1.tif", "b/f2.tif", "b/x.tif"]
    assert pair_by_layout(keys, ROLES).scenes == {
        "a/cell": ("a/cell.tif",),
        "a/leaf_1": ("a/leaf_1.TIFF",),
        "b/f": ("b/f1.tif", "b/f2.tif"),
    }
