import pytest

from pipelines.archive.pairing import pair_by_layout

ROLES = ("infrared", "visible")
START = 1_748_607_444_000


@pytest.mark.parametrize("tolerance", [None, 0.02])
def test_slow_camera_meets_the_nearest_frames_of_a_fast_one_except_in_its_gap(tolerance):
    visible = [f"vis/{START + 100 * frame}.jpg" for frame in range(10)]
    thermal = [f"ir/{START + 12 + 100 * n // 3}.png" for n in range(30) if not 11 <= n <= 16]
    pairing = pair_by_layout(visible + thermal, ROLES, time_tolerance=tolerance)
    times = [START + 100 * frame for frame in range(10) if frame not in (4, 5)]
    assert pairing.scenes == {f"{t}": (f"ir/{t + 12}.png", f"vis/{t}.jpg") for t in times}
    assert "no infrared image is left within" in pairing.unpaired[visible[4]]


@pytest.mark.parametrize(
    ("infrared", "visible"),
    [
        ("1748607444.135", "1748607444.1"),
        ("1748607444135000", "1748607444123000000"),
        ("1748607445", "1748607444"),
        ("20250530_121723_999", "20250530_121724_011"),
        ("2025-05-30T12-17-24.135Z", "2025-05-30T12-17-24.123Z"),
    ],
)
def test_stamps_are_read_however_they_are_written(infrared, visible):
    keys = (f"ir/{infrared}.png", f"vis/{visible}.png")
    assert pair_by_layout(keys, ROLES).scenes == {visible: keys}


@pytest.mark.parametrize(
    "names", [("0000000001", "0000000002"), ("7", "8"), (f"a_{START}", f"b_{START + 1}")]
)
def test_counters_and_other_cameras_are_never_paired_by_nearness(names):
    keys = [f"ir/{names[0]}.png", f"vis/{names[1]}.png"]
    assert not pair_by_layout(keys, ROLES, time_tolerance=100).scenes


def test_frame_that_loses_its_nearest_partner_takes_the_next():
    keys = [
        f"ir/{START + 11}.png",
        f"ir/{START + 50}.png",
        f"vis/{START}.png",
        f"vis/{START + 10}.png",
    ]
    scenes = pair_by_layout(keys, ROLES, time_tolerance=0.05).scenes
    assert list(scenes.values()) == [(keys[1], keys[2]), (keys[0], keys[3])]
