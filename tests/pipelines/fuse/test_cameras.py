"""The scenes of a camera share one stored survey."""

import cv2
import numpy as np
import pytest

from fusion.scene import preparation
from fusion.scene.scene import Calibration
from pipelines import fuse_archive, score_archive
from pipelines.archive.cameras import CameraPatterns
from pipelines.fuse import surveyor
from pipelines.storage import Store
from support.images import encoded, read_image, read_rows, texture
from support.nights import Night, in_this_process

GROUND = 7000 + 2 * cv2.GaussianBlur(texture(96, 128), (0, 0), 3).astype(np.uint16)


def add_frames(archive, numbers, camera="gate"):
    """A still scene, which a hot spot enters at frame 10."""
    for number in numbers:
        counts = GROUND.copy()
        if number >= 10:
            counts[5:25, 5:25] = 12_000
        archive.publish(f"{camera}/ir/{number:02d}.png", encoded(counts))
        archive.publish(f"{camera}/vis/{number:02d}.png", encoded(texture(96, 128, 1) // 2))


def movement(output):
    frames = [read_image(output / row["output"]) for row in read_rows(output) if row["output"]]
    return np.ptp(np.array(frames)[:, 60:, 60:], axis=0).max()


def test_frames_do_not_flicker_across_workers_and_nights(tmp_path, connected):
    archive, output = Store.at(tmp_path / "in"), tmp_path / "out"
    add_frames(archive, range(8))
    archive.publish("gate/ir/00.png", b"damaged")
    fuse_archive(archive.url, output)
    add_frames(archive, range(8, 20))
    summary = fuse_archive(archive.url, output)
    assert (summary.fused, summary.current, len(summary.failures)) == (12, 7, 1)
    assert {row["camera"] for row in read_rows(output)} == {"gate"}
    assert movement(output) <= 1

    assert fuse_archive(archive.url, output, camera="none").stale == {"camera changed": 20}
    assert movement(output) > 10


def test_a_fixed_survey_changes_only_on_request(tmp_path):
    archive, output = Store.at(tmp_path / "in"), tmp_path / "out"
    options = {"camera": "{camera}/*", "method": "maximum", "calibration": "fixed"}
    add_frames(archive, [1, 2])
    add_frames(archive, [1], camera="yard")
    fuse_archive(archive.url, output, **options)
    archive.delete("gate/ir/01.png")
    add_frames(archive, [11])
    assert fuse_archive(archive.url, output, **options).stale == {"new": 1}
    refreshed = fuse_archive(archive.url, output, refresh_cameras=True, **options)
    assert (refreshed.stale, refreshed.current) == ({"camera changed": 2}, 1)
    assert fuse_archive(archive.url, output, **options).current == 3


@pytest.mark.parametrize(
    ("pattern", "scene", "camera"),
    [
        ("{camera}/*", "gate/2026/0001", "gate"),
        ("{camera}", "gate/0001", "gate"),
        ("*/{camera}_*", "may/cam.2_0001_a", "cam.2"),
        ("gate/*", "gate/0001", "gate/*"),
        ("gate/*", "yard/0001", None),
    ],
)
def test_a_pattern_names_the_camera(pattern, scene, camera):
    assert CameraPatterns([pattern]).camera_of(scene) == camera


def test_a_run_of_bad_frames_does_not_block_its_camera(tmp_path):
    night = Night(tmp_path, [f"{n:02}" for n in range(40)], method="average", metrics="none")
    for number in range(30):
        night.input.publish(f"ir/{number:02}.png", b"")
    with in_this_process():
        assert night.run(camera="*").fused == 10


@pytest.mark.parametrize("is_of_first_release", [False, True])
def test_a_camera_whose_bit_depth_changes_keeps_its_picture(
    tmp_path, monkeypatch, is_of_first_release
):
    night = Night(tmp_path, "a", method="average", metrics="none", camera="*", calibration="fixed")
    with monkeypatch.context() as patch:
        if is_of_first_release:
            patch.setattr(preparation, "Calibration", lambda *facts: Calibration(*facts[:-1]))
        night.run()
    night.input.publish("ir/b.png", encoded(257 * texture(seed=0).astype(np.uint16)))
    night.input.publish("vis/b.png", night.input.read("vis/a.png"))
    night.run()
    before, after = (read_image(night.output.locate(row["output"])) for row in night.rows())
    assert np.abs(after.astype(int) - before).max() <= 1
    assert "another bit depth" in night.rows()[1]["warnings"][0]


def test_another_tools_images_are_scored_within_the_cameras_ranges(tmp_path):
    archive, output = Store.at(tmp_path / "in"), tmp_path / "out"
    options = {"camera": "{camera}/*", "metrics": "q_g,scd"}
    add_frames(archive, [1])
    fuse_archive(archive.url, output, method="average", **options)
    add_frames(archive, [11])
    archive.delete("gate/ir/01.png")
    fuse_archive(archive.url, output, method="average", **options)
    score_archive(archive.url, output / "fused/average", output, label="theirs", **options)
    ours, theirs = (row for row in read_rows(output) if row["scene"] == "gate/11")
    assert (theirs["label"], theirs["q_g"], theirs["scd"]) == ("theirs", ours["q_g"], ours["scd"])


@pytest.mark.parametrize("step", ["observed", "followed"])
def test_a_bug_in_surveying_or_following_surfaces(tmp_path, monkeypatch, step):
    monkeypatch.setattr(surveyor, step, lambda *_: 1 / 0)
    with in_this_process(), pytest.raises(ZeroDivisionError):
        Night(tmp_path, method="average", camera="*").run()
