"""What `train` and `tune` read from an archive, and what they hold out."""

import cv2
import numpy as np
import pytest

from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.training import Training
from fusion.methods.learned.validation import Validation
from pipelines.storage import Store
from pipelines.training.aligning import Aligner
from pipelines.training.config import TrainConfig
from pipelines.training.run import open_course
from pipelines.training.scenes import Archives, SceneSplit
from support.commands import assert_refused, nightfuse
from support.images import encoded, photograph, texture, write_pairs

RECIPE = AafTrainable.settings_of("quick", {"width": 4, "crop": 16, "steps": 2, "held_out": 4})


def write_clips(folder, names):
    for side, first_seed in (("ir", 0), ("vis", 100)):
        (folder / side).mkdir(parents=True)
        for name in names:
            path, lossless = str(folder / side / f"{name}.mkv"), cv2.VideoWriter.fourcc(*"FFV1")
            clip = cv2.VideoWriter(path, lossless, 25, (80, 64), isColor=False)
            for frame in range(32):
                clip.write(texture(seed=first_seed + frame))
            clip.release()


def write_cameras(folder, **frames):
    """Thermal counts that fill a sliver of 16 bits."""
    store = Store.at(folder)
    for camera, count in frames.items():
        for n in range(count):
            store.publish(f"{camera}/ir/{n}.png", encoded(7000 + 2 * texture(seed=n).astype("u2")))
            store.publish(f"{camera}/vis/{n}.png", encoded(texture(seed=n + 100)))


def split_of(folder, recipe=RECIPE, **options):
    config = TrainConfig(input=str(folder), output=str(folder.with_name("out")), **options)
    return SceneSplit.of(open_course(config)[1], recipe, 1, config.output_store)


def assert_trains_and_validates(split):
    training = Training(AafTrainable, RECIPE, split.readers_for(0, 1))
    training.run(print)
    assert training.validate(split.validation_pairs()).metrics["q_g"] > 0
    assert split.skipped() == []


def test_clips_give_frames_from_all_along_them_and_are_held_out_whole(tmp_path):
    write_clips(tmp_path / "in", ["gate", "yard", "roof"])
    split = split_of(tmp_path / "in")
    held_out, training = ({s.scene.name for s in part} for part in (split.held_out, split.training))
    assert len(held_out) == 1
    assert training == {"gate", "yard", "roof"} - held_out

    given = {np.rint(read() * 255).astype("u1").tobytes() for read in split.readers_for(0, 1)}
    every_other = ([texture(seed=n), texture(seed=n + 100)] for n in range(1, 32, 2))
    assert given == {np.array(pair).tobytes() for pair in every_other}
    assert_trains_and_validates(split)


def test_one_clip_is_enough_to_fine_tune_and_its_end_is_held_out(tmp_path):
    write_clips(tmp_path / "in", ["gate"])
    split = split_of(tmp_path / "in", set={"start": "tuned"})
    assert (len(split.training), len(split.held_out)) == (13, 3)
    assert max(shot.share for shot in split.training) < min(shot.share for shot in split.held_out)


def test_workers_share_the_validation(tmp_path):
    write_pairs(tmp_path / "in", "abcdefghijklmno")
    split = split_of(tmp_path / "in")
    training = Training(AafTrainable, RECIPE, split.readers_for(0, 1))
    parts = [training.validate(split.validation_pairs(worker, 4)) for worker in range(4)]
    assert [len(part.scenes) for part in parts] == [1, 1, 1, 0]
    assert Validation.joined(parts).metrics == training.validate(split.validation_pairs()).metrics


def test_the_smallest_camera_is_held_out_whole(tmp_path):
    write_cameras(tmp_path / "in", gate=9, yard=6, roof=10)
    split = split_of(tmp_path / "in", camera=("{camera}/*",))
    assert [shot.scene.camera for shot in split.held_out] == ["yard"] * 4
    assert sorted(shot.scene.camera for shot in split.training) == ["gate"] * 9 + ["roof"] * 10


def test_thermal_counts_are_stretched_as_for_fusing(tmp_path):
    write_cameras(tmp_path / "in", gate=5)
    split = split_of(tmp_path / "in")
    for read in split.readers_for(0, 1):
        assert 0.3 < np.ptp(read()[0]) <= 1  # Scaled by their type, they would span 0.008.
    assert_trains_and_validates(split)


def write_shifted(folder, dark=()):
    """Five pairs of one picture's parts, with the infrared 9 pixels off, and white for black."""
    store, picture = Store.at(folder), cv2.cvtColor(photograph(), cv2.COLOR_RGB2GRAY)
    for n in range(5):
        part = picture[150:330, 20 * n :]
        store.publish(f"gate/ir/{n}.png", encoded(255 - part[:, 9:249]))
        store.publish(f"gate/vis/{n}.png", encoded(part[:, :240] // (255 if n in dark else 1)))
    return store


def test_pairs_are_aligned_once_and_a_dark_one_as_its_camera_is(tmp_path, monkeypatch):
    write_shifted(tmp_path / "in", dark=[2])
    split = split_of(tmp_path / "in", camera=("{camera}/*",), set={"start": "tuned"})
    pairs = dict(zip((shot.name for shot in split.training), split.readers_for(0, 1), strict=True))
    for name, read in pairs.items():
        infrared, _ = read()
        seen = cv2.cvtColor(photograph(), cv2.COLOR_RGB2GRAY)[150:330, 20 * int(name[-1]) :]
        assert abs(infrared.shape[1] - 231) <= 1  # What the infrared does not see is cut off.
        assert np.abs(1 - infrared - seen[:, :240][:, -infrared.shape[1] :] / 255).mean() < 0.02
    monkeypatch.setattr(Aligner, "_of_scene", lambda *_: pytest.fail("it searched again"))
    assert pairs["gate/2"]() is not None


def test_a_pair_that_cannot_be_aligned_is_skipped_and_named(tmp_path):
    store = write_shifted(tmp_path / "in")
    store.publish("gate/ir/3.png", encoded(texture(150, 150)))
    split = split_of(tmp_path / "in")
    read = [*(read() for read in split.readers_for(0, 1)), *split.validation_pairs()]
    assert sum(pair is not None for pair in read) == 4
    [reason] = split.skipped()
    assert "ir/3.png: its sources do not line up" in reason


def test_every_seed_holds_out_the_same_scenes(tmp_path):
    write_pairs(tmp_path / "in", "abcdefghij")
    first, second = (
        split_of(tmp_path / "in", AafTrainable.settings_of("quick", {"seed": n})) for n in (0, 1)
    )
    assert first.held_out == second.held_out
    assert (len(first.held_out), len({shot.name for shot in first.held_out + first.training})) == (
        2,
        10,
    )


@pytest.mark.parametrize("command", ["train", "tune"])
def test_one_clip_or_camera_is_too_few(tmp_path, command):
    write_clips(tmp_path / "clip", ["gate"])
    write_cameras(tmp_path / "camera", gate=6)
    for arguments in ([tmp_path / "clip"], [tmp_path / "camera", "--camera={camera}/*"]):
        assert_refused(nightfuse(command, *arguments, tmp_path / "out"), "one clip or camera")


def write_fixed_cameras(folder, stills=6, **lefts):
    """Each of a view that starts at that column."""
    noise = np.random.default_rng(0)
    for camera, left in lefts.items():
        view = photograph()[100:340:2, left : left + 320 : 2]
        for number in range(stills):
            for role, picture in (("ir", 255 - view[..., 0]), ("vis", view)):
                noisy = noise.normal(picture, 2).clip(0, 255).astype(np.uint8)
                Store.at(folder).publish(f"{role}/{camera}/{number:02}.png", encoded(noisy))


def test_a_camera_that_nobody_named_is_held_out_whole(tmp_path):
    write_fixed_cameras(tmp_path / "in", gate=0, yard=300)
    split = split_of(tmp_path / "in")
    held_out, training = ({s.scene.camera for s in p} for p in (split.held_out, split.training))
    assert sorted([*held_out, *training]) == ["gate", "yard"]


def test_of_a_single_such_camera_the_last_stills_are_held_out(tmp_path):
    write_fixed_cameras(tmp_path / "in", gate=0)
    assert [shot.name for shot in split_of(tmp_path / "in").held_out] == ["gate/05"]


def test_a_stray_still_beside_such_a_camera_is_not_all_that_is_held_out(tmp_path):
    write_fixed_cameras(tmp_path / "in", stills=20, gate=0)
    write_pairs(tmp_path / "in", ["stray"])
    held_out = {shot.name for shot in split_of(tmp_path / "in").held_out}
    assert len(held_out) == 4
    assert held_out < {"stray", "gate/16", "gate/17", "gate/18", "gate/19"}


def test_a_run_that_began_before_cameras_were_found_keeps_its_split(plan, tmp_path, monkeypatch):
    write_fixed_cameras(tmp_path / "in", gate=0, yard=300)
    with monkeypatch.context() as earlier:
        earlier.setattr(Archives, "camera_of", lambda *_: None)
        begun = plan().card
    assert plan().card == begun
    assert plan(output="new").card.held_out != begun.held_out
