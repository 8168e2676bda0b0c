"""A fixed camera's stills are known for one camera's, and those of one that moves are not."""

import numpy as np
import pytest

from pipelines.archive.listing import open_archive
from pipelines.config.archive import ArchiveConfig
from pipelines.storage import Store
from support.images import encoded, photograph

NOISE = np.random.default_rng(0)


def shoot(folder, name, left, *, light=1.0, visible_left=None):
    """The thermal picture has a colour bar and a clock, wherever the camera looks."""
    thermal, visible = (
        photograph()[100:340:2, at : at + 320 : 2] for at in (left, visible_left or left)
    )
    thermal = 255 - thermal[..., 0]
    thermal[:, -10:], thermal[:8, :60:3] = np.linspace(0, 255, 120)[:, None], 255
    for role, picture in (("ir", thermal), ("vis", light * visible)):
        noisy = np.clip(picture + NOISE.normal(3, 2, picture.shape), 0, 255).astype(np.uint8)
        Store.at(folder / "in").publish(f"{role}/{name}.png", encoded(noisy))


def cameras(folder, **options):
    config = ArchiveConfig(input=f"{folder}/in", output=f"{folder}/out", **options)
    return [scene.camera for scene in open_archive(config).scenes]


@pytest.mark.parametrize(
    ("layout", "camera"),
    [
        ("gate/{}", "gate"),
        ("{}", "camera"),
        ("2026-12-2{0}/gate/snap_{0}", "gate/snap"),
        ("gate_2026-12-2{0}/{0}", "gate"),
        ("2026122{0}_2200_gate/snap_{0}", "gate/snap"),
        ("cam1_2026122{}_220000", "cam1"),
        ("DJI_000{}", None),
    ],
)
def test_stills_of_one_view_are_a_cameras_by_day_and_night(tmp_path, layout, camera):
    for number, light in enumerate((1, 0, 0.3, 0)):
        shoot(tmp_path, layout.format(number), 0, light=light)
    assert (cameras(tmp_path), cameras(tmp_path, camera="none")) == ([camera] * 4, [None] * 4)


@pytest.mark.parametrize(
    ("lefts", "camera"),
    [
        ([0, 0, 0, 0, 40, 40, 40], "camera"),
        ([0, 30, 60, 90], None),
        ([0, 0, 100, 100, 200, 200], None),
        ([0, 200] * 4, None),
    ],
    ids=["knocked", "flying", "two shots at each place", "two cameras in turns"],
)
def test_a_camera_may_be_knocked_but_not_keep_moving(tmp_path, lefts, camera):
    for number, left in enumerate(lefts):
        shoot(tmp_path, number, left)
    assert set(cameras(tmp_path)) == {camera}


def test_both_sensors_must_hold_still(tmp_path):
    for number in range(3):
        shoot(tmp_path, number, 0, visible_left=30 * number)
    assert set(cameras(tmp_path)) == {None}


def test_two_cameras_in_one_folder_stay_two(tmp_path):
    for number in range(3):
        shoot(tmp_path, f"cam1_{number}", 0)
        shoot(tmp_path, f"cam2_{number}", 200)
    assert cameras(tmp_path) == ["cam1"] * 3 + ["cam2"] * 3
