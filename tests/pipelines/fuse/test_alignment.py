"""With only the two paths, an archive comes out aligned, and its rows say so."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from fusion.scene.registration.geometry import gaps_between
from fusion.sources.resampling import Affine
from pipelines import fuse_archive
from pipelines.output.cameras.surveys import read_survey
from pipelines.spec import SceneSpec
from support import recorder
from support.images import encoded, read_rows
from support.lenses import seen_through, view
from support.nights import Night, in_this_process
from support.views import moved, noisy, thermal, visible

SEEN = cv2.pyrDown(visible()[..., 1])
HEAT = cv2.pyrDown(thermal())
DARK = np.full_like(SEEN, 6)
SHAPE = 96, 128
NARROWER = view(SEEN.shape, SHAPE)


@pytest.fixture
def night(tmp_path):
    with in_this_process():
        yield Night(tmp_path, "", method="average", metrics="none")


def deliver(night, name, infrared, seen=SEEN):
    for folder, image in (("ir", infrared), ("vis", seen)):
        night.input.publish(f"{folder}/{name}.png", encoded(noisy(image, seed=list(name.encode()))))


def outcomes(night):
    return {row["scene"]: (row["mended"], row["doubts"]) for row in night.rows()}


def test_rows_say_which_scenes_were_aligned(night):
    deliver(night, "narrower", seen_through(NARROWER, HEAT, SHAPE))
    deliver(night, "sound", HEAT)
    night.run()
    assert outcomes(night) == {"narrower": (["aligned"], []), "sound": ([], [])}


def test_a_black_night_is_doubted_until_a_day_gives_its_camera_the_transform(night):
    deliver(night, "1", seen_through(NARROWER, HEAT, SHAPE), DARK)
    night.run(camera="*")
    assert outcomes(night) == {"1": ([], ["misaligned"])}
    deliver(night, "2", seen_through(NARROWER, HEAT, SHAPE))
    assert night.run(camera="*").fused == 2
    assert outcomes(night) == {"1": (["aligned"], []), "2": (["aligned"], [])}


def test_a_night_that_was_in_line_is_fused_again_neither_by_day_nor_after_a_knock(night):
    for name, *pair in (("1", HEAT, DARK), ("2", HEAT), ("3", moved(HEAT, 9))):
        deliver(night, name, *pair)
        assert night.redone(camera="*") == [f"average/{name}"]
    assert outcomes(night) == {"1": ([], []), "2": ([], []), "3": (["aligned"], [])}


def test_each_bracket_of_a_camera_is_aligned_by_itself(night):
    for name, shift in (("attic", 3), ("hall", 0), ("porch", -4)):
        for number, frame in enumerate((SEEN // 2, moved(SEEN, shift)), 1):
            night.input.publish(f"{name}/{name}_{number}.png", encoded(frame))
    night.run(task="multi-exposure", camera="*")
    assert [row["mended"] for row in night.rows()] == [["aligned"], [], ["aligned"]]
    assert max(row["offset_px"] for row in night.rows()) < 0.5


def test_a_cameras_points_place_what_nothing_else_can(night):
    deliver(night, "1", seen_through(NARROWER, HEAT, SHAPE), DARK)
    x, y = np.array([50.0, 160]), np.array([40.0, 120])
    points = np.c_[x, y, np.transpose(NARROWER(x + 0.5, y + 0.5)) - 0.5].tolist()
    options = {"camera": "*", "cameras": {"*": {"register": {"points": points}}}}
    night.run(**options)
    [row], [key] = night.rows(), night.output.list("cameras")
    placed = read_survey(night.output, key, None).calibration.transforms[0]
    assert (row["doubts"], row["warnings"], placed.almost_equals(NARROWER)) == ([], [], True)
    assert SceneSpec.from_json(row["spec"]).options.preparation.register.rows[0] == (*points[0],)
    assert night.run(**options).current == 1


def test_the_lenses_tags_find_a_view_that_is_narrower_than_the_search_goes(night):
    shape = 72, 96
    truth = view(visible().shape[:2], shape, 0.27)
    infrared, by_film, by_pixels = seen_through(truth, thermal(), shape), Image.Exif(), Image.Exif()
    by_film.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 24
    by_pixels.get_ifd(IFD.Exif).update(
        {
            Base.FocalLength: 13.0,
            Base.FocalPlaneXResolution: 190.0,
            Base.FocalPlaneResolutionUnit: 3,
        }
    )
    night.input.publish("ir/a.jpg", encoded(infrared, "jpeg", exif=by_pixels))
    night.input.publish("vis/a.jpg", encoded(visible(), "jpeg", exif=by_film))
    night.run()
    assert outcomes(night) == {"a": (["aligned"], [])}


def stairs(seconds, is_thermal):
    """Only the visible sees the steps. Someone climbs them from second 1 to second 6."""
    rows = np.arange(432)[:, None] + np.zeros(768)
    picture = np.uint8(60 + rows / 40 if is_thermal else 110 + 25 * np.sign(np.sin(rows / 5)))
    if 1 <= seconds <= 6:
        x, y, swing = 230 + 55 * seconds, 260 - 3 * seconds**2, 30 * np.sin(2 * seconds)
        limbs = [(0, -60, 0, 10, 30), (0, 10, swing, 85, 14), (0, 10, -swing, 85, 14)]
        for *ends, width in [*limbs, (0, -45, 35 + swing / 3, -5, 10)]:
            start, stop = np.rint(np.reshape(ends, (2, 2)) + np.array([x, y])).astype(int).tolist()
            cv2.line(picture, start, stop, 230 if is_thermal else 20, width)
    if is_thermal:
        picture = picture[40:360, 180:628]
    return cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def test_a_walker_aligns_a_camera_and_its_clock_and_the_empty_night_before(night, tmp_path):
    def record(day, first, seconds):
        for role, ahead in (("visible", 0), ("thermal", 0.6)):
            times = first - ahead + np.arange(10 * seconds) / 10
            frames = [stairs(time, role == "thermal") for time in times]
            recorder.write(tmp_path / f"in/gate_{role}_202612{day}230000.mp4", frames, 10)

    record(25, 10, 2)
    night.run()
    assert night.rows()[0]["warnings"][0].endswith("is unsure")
    record(26, 0, 7)
    assert night.run().fused == 2
    assert [row["mended"] for row in night.rows()] == [["aligned"]] * 2
    assert night.rows()[1]["clock_offset"] == pytest.approx(0.6, abs=0.06)
    placed = read_survey(night.output, max(night.output.list("cameras")), None).calibration
    assert gaps_between(Affine(c=-45, f=-10), placed.transforms[0], (108, 192), (80, 112)).max() < 1


def test_a_clip_through_a_bent_lens_is_aligned_and_shows_no_box(night, tmp_path):
    truth = view(SEEN.shape, SHAPE, 0.75, bend=0.08)
    recorder.write(tmp_path / "in/ir/a.mp4", [seen_through(truth, HEAT, SHAPE)] * 4)
    recorder.write(tmp_path / "in/vis/a.mp4", [SEEN // 4] * 4)
    night.run(method="learned-pyramid", video_qp=0)
    [row] = night.rows()
    assert (row["mended"], row["offset_px"] < 0.5) == (["aligned"], True)
    change = recorder.read(night.output.locate(row["output"]))[1][0] - SEEN // 4
    beyond = change[:, :10].mean()
    assert beyond == pytest.approx(np.median(change[40:-40, 60:-60]), rel=0.25)
    profile = np.abs(change[70:90] - beyond).mean(axis=0)
    assert profile[profile > 5][0] < 0.15 * profile.max()


def test_real_cameras_come_out_aligned(shared, tmp_path):
    data = shared / "data"
    shots = sorted(data.glob("drone-wiris/*visible.jpg"))[1:2]
    pairs = [(str(shot).replace("visible.jpg", "radiometric.tiff"), shot) for shot in shots]
    for folder in ("flir-commons", "thermal-cameras"):
        each = (sorted((data / folder / role).iterdir()) for role in ("thermal", "visible"))
        pairs += zip(*each, strict=True)
    for number, pair in enumerate(pairs):
        for role, file in zip(("ir", "vis"), map(Path, pair), strict=True):
            (tmp_path / "in" / role).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / "in" / role / f"{number}{file.suffix}")
    with in_this_process():
        fuse_archive(
            tmp_path / "in", tmp_path / "out", method="average", metrics="none", format="jpeg"
        )
    rows = read_rows(str(tmp_path / "out"))
    assert [("aligned" in row["mended"], row["doubts"]) for row in rows] == [(True, [])] * 5
