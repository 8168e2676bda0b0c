from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusion
from pipelines import fuse_archive
from pipelines.archive.pairing import pair_by_layout
from support.commands import assert_refused, nightfuse
from support.images import encoded, read_rows, texture

MILLISECOND = Fraction(1, 1000)
VISIBLE = cv2.GaussianBlur(texture(96, 128, seed=1), (0, 0), 1) // 2


def write_clip(path, frames, milliseconds):
    """Without loss: FFV1 in Matroska, else H.264 with frames out of order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        is_lossless = path.suffix == ".mkv"
        stream = container.add_stream("ffv1" if is_lossless else "libx264", 30, {"crf": "4"})
        stream.height, stream.width = frames[0].shape
        layout = "gray16le" if frames[0].dtype == np.uint16 else "gray"
        stream.pix_fmt = layout if is_lossless else "yuv444p"
        stream.codec_context.time_base = MILLISECOND
        for pixels, stamp in zip(frames, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, layout)
            frame.pts, frame.time_base = int(stamp), MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_clip(path):
    with av.open(str(path)) as container:
        frames = [(f.time, f.to_ndarray(format="gray")) for f in container.decode(video=0)]
    return np.array([time for time, _ in frames]), np.array([image for _, image in frames], int)


def thermal_frames(count, hot_from):
    """A still scene in counts, which a hot object enters."""
    ground = 7000 + 2 * cv2.GaussianBlur(texture(96, 128), (0, 0), 3).astype(np.uint16)
    frames = [ground.copy() for _ in range(count)]
    for number in range(hot_from, count):
        frames[number][5:25, 5 + number % 9 : 25] = 12_000
    return frames


@pytest.fixture
def archive(tmp_path):
    stamps = np.arange(80) * 40
    write_clip(tmp_path / "in/ir/gate.mkv", thermal_frames(80, hot_from=50), stamps)
    write_clip(tmp_path / "in/vis/gate.mkv", [VISIBLE] * 80, stamps)
    return tmp_path / "in"


def fuse_clips(infrared, visible, *flags):
    target = infrared.with_name("out.mp4")
    result = nightfuse("scene", infrared, visible, "-o", target, "--video-qp", 0, *flags)
    assert result.returncode == 0, result.stderr
    return *read_clip(target), result


def test_the_background_stays_still_when_a_hot_object_enters(archive):
    _, frames, _ = fuse_clips(archive / "ir/gate.mkv", archive / "vis/gate.mkv")
    assert np.ptp(frames[:, 60:, 60:], axis=0).max() <= 1
    assert frames[-1, 10:20, 15:22].mean() > frames[0, 10:20, 15:22].mean() + 30


def test_a_quantiser_gives_a_smaller_clip_of_the_same_picture(archive):
    clips, file = (archive / "ir/gate.mkv", archive / "vis/gate.mkv"), archive / "ir/out.mp4"
    exact = fuse_clips(*clips, "--method", "average")[1]
    exact_size = file.stat().st_size
    small = fuse_clips(*clips, "--method", "average", "--video-qp", 18)[1]
    assert file.stat().st_size < exact_size / 2
    assert np.abs(small - exact).mean() < 2


def test_with_a_context_for_each_frame_it_does_not():
    frames = np.array([fusion.fuse([frame, VISIBLE]) for frame in thermal_frames(2, hot_from=1)])
    assert np.ptp(frames[:, 60:, 60:], axis=0).max() > 10


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_frames_are_matched_by_time_and_keep_their_stamps(tmp_path, suffix):
    thermal_stamps = [t for t in 12 + np.arange(150) * 100 // 3 if not 2000 < t < 2600]
    thermal = [np.full((33, 47), t // 20, np.uint8) for t in thermal_stamps]
    stamps = 200 + np.arange(45) * 100 + np.arange(45) % 3
    times, frames, result = fuse_clips(
        write_clip(tmp_path / f"ir.{suffix}", thermal, thermal_stamps),
        write_clip(tmp_path / f"vis.{suffix}", [np.zeros((33, 47), np.uint8)] * 45, stamps),
        *("--method", "maximum", "--tile", 16),
    )
    assert_allclose(times * 1000, stamps, atol=0.5)
    levels, in_gap = frames.mean(axis=(1, 2)), (stamps > 2090) & (stamps < 2505)
    assert_allclose(levels[~in_gap], stamps[~in_gap] / 20, atol=2)
    assert levels[in_gap].max() < 1
    assert "5 frames have no partner in time" in result.stderr


def test_spans_across_the_cluster_give_the_same_clip(archive, tmp_path, connected):
    options = {"method": "average", "metrics": "sd"}
    for name, tile in (("whole", None), ("spans", 64)):
        assert fuse_archive(archive, tmp_path / name, tile=tile, **options).fused == 1
    [whole], [spans] = (read_rows(tmp_path / name) for name in ("whole", "spans"))
    times, frames = read_clip(tmp_path / "spans" / spans["output"])
    assert_array_equal(frames, read_clip(tmp_path / "whole" / whole["output"])[1])
    assert_allclose(times, np.arange(80) * 0.04)
    assert spans["output"] == "fused/average/gate.mp4"
    assert spans["sd"] == pytest.approx(frames.std(axis=(1, 2)).mean(), rel=1e-3)

    assert fuse_archive(archive, tmp_path / "spans", method="average", metrics="en").scored == 1
    assert read_rows(tmp_path / "spans")[0]["en"] > 4


def test_a_clip_that_lost_its_table_of_frames_is_refused_by_name(archive, tmp_path):
    frames = [texture(96, 128, seed) for seed in range(20)]
    cut = write_clip(tmp_path / "cut.mp4", frames, np.arange(20) * 40)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    assert_refused(nightfuse("scene", archive / "ir/gate.mkv", cut, "-o", tmp_path / "f.mp4"), cut)


def test_what_is_not_two_clips_is_refused(archive, tmp_path):
    infrared, target = archive / "ir/gate.mkv", tmp_path / "f.mp4"
    later = write_clip(tmp_path / "later.mkv", [VISIBLE] * 2, [90_000, 90_040])
    (tmp_path / "still.png").write_bytes(encoded(VISIBLE))
    assert_refused(
        nightfuse("scene", infrared, tmp_path / "still.png", "-o", target), "another clip"
    )
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {later.name}\n")
    assert_refused(nightfuse("scene", infrared, tmp_path / "list.mp4", "-o", target), "list.mp4")


def test_clips_are_read_with_the_nodata_and_the_bands_that_are_asked_for(tmp_path):
    infrared = np.full_like(VISIBLE, 200)
    infrared[:, :64] = 0
    sources = [
        write_clip(tmp_path / f"{name}.mkv", [frame] * 2, [0, 40])
        for name, frame in (("ir", infrared), ("vis", VISIBLE))
    ]
    command = "scene", *sources, "-o", tmp_path / "out.mp4", "--method=average", "--video-qp=0"
    assert nightfuse(*command, "--nodata=infrared=0").returncode == 0
    assert np.abs(read_clip(tmp_path / "out.mp4")[1] - VISIBLE)[..., :64].max() <= 1
    assert_refused(nightfuse(*command, "--bands=infrared=2"), "ir.mkv", "has no band '2'")


@pytest.mark.parametrize("suffix", [".ts", ".mts", ".webm"])
def test_every_clip_that_scene_takes_is_also_paired(suffix):
    keys = f"ir/gate{suffix}", f"vis/gate{suffix}"
    assert pair_by_layout(keys, ("infrared", "visible")).scenes == {"gate": keys}


@pytest.mark.parametrize(
    ("infrared", "visible", "doubted"), [(40, 20, True), (20, 40, True), (40, 39, False)]
)
def test_clips_of_unlike_lengths_are_incomplete(tmp_path, infrared, visible, doubted):
    write_clip(tmp_path / "in/ir/a.mkv", thermal_frames(infrared, 0), np.arange(infrared) * 40)
    write_clip(tmp_path / "in/vis/a.mkv", [VISIBLE] * visible, np.arange(visible) * 40)
    fuse_archive(tmp_path / "in", tmp_path / "out", method="average", metrics="none")
    [row] = read_rows(str(tmp_path / "out"))
    assert ("incomplete" in row["doubts"]) == doubted
