"""A camera's calibration follows the camera, and never touches an earlier, correct result."""

import cv2
import numpy as np
import pytest

from support.images import encoded, read_image
from support.nights import Night, in_this_process
from support.views import counts, moved, noisy, thermal, visible

SEEN = visible()[..., 1]


@pytest.fixture
def night(tmp_path):
    with in_this_process():
        yield Night(tmp_path, "", method="average", metrics="none", camera="*")


def deliver(night, name, infrared, seen=SEEN):
    seed = list(name.encode())
    night.input.publish(f"ir/{name}.png", encoded(infrared, compress_level=0))
    night.input.publish(f"vis/{name}.png", encoded(noisy(seen, seed=seed), compress_level=0))


def result(night, name):
    return read_image(night.output.locate(f"fused/average/{name}.png")).astype(float)


def doubts(night):
    return {row["scene"]: row["doubts"] for row in night.rows() if row["doubts"]}


def test_a_camera_that_drifts_by_500_counts_keeps_its_picture(night):
    deliver(night, "1", counts(thermal(seed=1)))
    night.run()
    for number, drift in ((2, 0), (3, 500), (4, 500)):
        deliver(night, str(number), counts(thermal(seed=number), above=drift))
    assert (night.run().fused, doubts(night)) == (3, {})
    assert np.abs(result(night, "4") - result(night, "1")).mean() < 3
    assert (len(night.output.list("cameras")), night.run().current) == (2, 4)


def test_a_hot_lorry_is_no_drift(night):
    deliver(night, "1", counts(thermal(seed=1)))
    night.run()
    lorry = counts(thermal(seed=2))
    lorry[:, :138] = 9000
    deliver(night, "2", lorry)
    night.run()
    assert len(night.output.list("cameras")) == 1


def test_a_camera_that_is_knocked_on_the_third_night_is_lined_up_from_then(night):
    for number, shift in enumerate([3, 3, 13, 13, 13], 1):
        deliver(night, str(number), moved(thermal(seed=number), shift))
        assert night.run(register="shift").fused == 1
    assert max(row["offset_px"] for row in night.rows()) < 1
    assert len(night.output.list("cameras")) == 2


def test_an_unsure_registration_gives_way_to_a_later_frames(night):
    fog = np.full_like(SEEN, 128)
    deliver(night, "1", moved(thermal(seed=1), 10), fog)
    night.run(register="shift")
    deliver(night, "2", moved(thermal(seed=2), 10))
    assert night.run(register="shift").fused == 2
    assert night.rows()[1]["offset_px"] < 1
    assert night.run(register="shift").current == 2


def test_a_refresh_mends_doubtful_results_and_leaves_correct_ones(night):
    fixed = {"calibration": "fixed", "register": "shift"}
    deliver(night, "1", moved(thermal(seed=1), 3))
    night.run(**fixed)
    deliver(night, "2", moved(thermal(seed=2), 15))
    night.run(**fixed)
    assert doubts(night) == {"2": ["misaligned"]}
    assert night.redone(refresh_cameras=True, **fixed) == ["average/2"]
    assert (doubts(night), night.run(**fixed).current) == ({}, 2)


def test_a_camera_that_is_set_to_another_size_is_surveyed_anew(night):
    deliver(night, "1", thermal(seed=1))
    night.run()
    deliver(night, "2", *(cv2.pyrDown(image) for image in (thermal(seed=2), SEEN)))
    assert (night.run().fused, night.summary.failures) == (1, [])


def test_a_camera_that_is_set_to_another_bit_depth_keeps_its_picture(night):
    deliver(night, "1", thermal(seed=1))
    night.run()
    deliver(night, "2", 257 * thermal(seed=2).astype(np.uint16))
    night.run()
    assert np.abs(result(night, "2") - result(night, "1")).mean() < 3


def test_a_newest_scene_that_cannot_be_read_hides_no_drift(night):
    for number in range(1, 14):
        deliver(night, str(number), counts(thermal(seed=number), above=500 * (number > 10)))
    night.input.publish("vis/13.png", b"half written")
    assert (night.run().fused, doubts(night)) == (12, {})
