import shutil
import struct
from datetime import datetime
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.commands import assert_refused, nightfuse
from support.recorder import COLS, ROWS, film, read, seen, strides, write

B_FRAMES = {"preset": "veryfast", "bf": "3", "b_strategy": "0"}
CONTAINERS = {
    "ts that starts at 1.4 s": ("a.ts", {"first": 35, "options": B_FRAMES}),
    "program stream named mp4": ("a.mp4", {"format": "vob", "first": 9000}),
    "bare stream named dav": ("a.dav", {"format": "h264"}),
    "h.265": (
        "a.mp4",
        {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none"}},
    ),
    "avi with b-frames": ("a.avi", {"options": B_FRAMES}),
    "mpeg-4 avi": ("a.avi", {"codec": "mpeg4", "options": {"bf": "2", "b": "2000k"}}),
    "motion jpeg": ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj422p", "options": {"b": "4000k"}}),
    "matroska that starts late": ("a.mkv", {"first": 2250}),
    "ten bits": ("a.mkv", {"codec": "ffv1", "pix_fmt": "yuv420p10le"}),
}


def fuse(infrared, visible, *flags):
    target = visible.with_name("out.mp4")
    how = "--method=maximum", "--metrics=none", "--clock-offset=0"
    result = nightfuse("scene", infrared, visible, "-o", target, *how, *flags)
    assert result.returncode == 0, result.stderr
    return target, result.stderr


@pytest.fixture
def infrared(tmp_path):
    return film(tmp_path / "ir.mp4", "infrared", 0, 2)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_frame_comes_out_in_step(tmp_path, infrared, kind):
    name, how = CONTAINERS[kind]
    visible = film(tmp_path / name, "visible", 0, 2, **how)
    result, remarks = fuse(infrared, visible, "--tile=16", "--video-qp=10")
    assert_allclose(read(result)[0], np.arange(50) / 25, atol=0.002)
    assert strides(result).max() < 0.5
    assert not remarks


def test_a_dahua_file_is_read_with_the_time_in_its_frames(tmp_path, infrared):
    """Each frame has a header with the date, and with milliseconds that wrap at 16 bits."""
    with av.open(str(film(tmp_path / "bare.h264", "visible", 0, 2, format="h264"))) as bare:
        packets = [(bytes(own), own.is_keyframe) for own in bare.demux() if own.size]
    with (visible := tmp_path / "vis.dav").open("wb") as file:
        for number, (data, is_key) in enumerate(packets):
            date = 26 << 26 | 12 << 22 | 25 << 17 | 22 << 12 | number // 25
            extension = bytes([0x80, 0, COLS // 8, ROWS // 8, 0x81, 0, 0x08, 25])
            size, clock = 40 + len(data), (64_900 + 40 * number) % 65_535
            header = b"DHAV", 0xFD if is_key else 0xFC, number, size, date, clock, len(extension)
            file.write(struct.pack("<4sB3xIIIHBx", *header) + extension + data)
            file.write(struct.pack("<4sI", b"dhav", size))
    result, remarks = fuse(infrared, visible, "--tile=16", "--video-qp=10")
    assert_allclose(read(result)[0], np.arange(50) / 25, atol=0.002)
    assert (strides(result).max() < 0.5, remarks) == (True, "")


def test_pixels_that_are_not_square_line_up_and_keep_their_shape(tmp_path, infrared):
    frames = [cv2.resize(seen("visible", n / 25), (88, ROWS)) for n in range(50)]
    result, _ = fuse(infrared, write(tmp_path / "vis.mp4", frames, aspect=Fraction(16, 11)))
    with av.open(str(result)) as container:
        assert container.streams.video[0].display_aspect_ratio == Fraction(16, 9)
    both = np.maximum(seen("visible", 1), seen("infrared", 1))
    assert np.abs(read(result)[1][25] - cv2.resize(both, (88, ROWS))).mean() < 2.5


def test_a_clip_with_a_rotation_tag_is_turned_upright(tmp_path, infrared):
    frames = [np.rot90(seen("visible", n / 25), -1).copy() for n in range(50)]
    result, _ = fuse(infrared, write(tmp_path / "vis.mp4", frames, rotation=90))
    assert strides(result).max() < 0.5


@pytest.mark.parametrize("name", ["vis.mkv", "vis.ts"])
def test_what_is_left_of_a_clip_that_was_cut_off_is_fused(tmp_path, infrared, name):
    visible = film(tmp_path / name, "visible", 0, 2)
    visible.write_bytes(visible.read_bytes()[: visible.stat().st_size * 2 // 3 | 1])
    result, remarks = fuse(infrared, visible)
    assert 20 < len(strides(result)) < 45
    assert strides(result)[:-1].max() < 0.5
    assert f"{name}: it is cut off" in remarks


def test_damage_in_the_middle_costs_only_its_own_frames(tmp_path, infrared):
    visible = film(tmp_path / "vis.ts", "visible", 0, 2)
    data, start = visible.read_bytes(), visible.stat().st_size // 188 // 2 * 188
    visible.write_bytes(data[:start] + bytes(188 * 4) + data[start + 188 * 4 :])
    result, remarks = fuse(infrared, visible)
    assert strides(result)[[*range(15), *range(-10, 0)]].max() < 0.5
    assert "vis.ts: some frames are damaged" in remarks


@pytest.mark.parametrize(("name", "sound"), [("vis.mp4", "aac"), ("vis.mov", "pcm_alaw")])
def test_a_result_keeps_the_sound_and_the_creation_time(tmp_path, infrared, name, sound):
    created = datetime(2026, 12, 25, 22)
    result, _ = fuse(infrared, film(tmp_path / name, "visible", 0, 2, sound=sound, created=created))
    with av.open(str(result)) as container:
        assert container.metadata["creation_time"].startswith("2026-12-25T22:00:00")
        codecs = container.streams.video[0].codec_context, container.streams.audio[0].codec_context
        assert (codecs[0].profile, codecs[0].pix_fmt, codecs[1].name) == ("High", "yuv420p", "aac")
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) == pytest.approx(16_000, abs=2048)
    assert np.abs(np.fft.rfft(samples[4000:12_000])).argmax() == 440


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_a_result_plays_to_its_end_in_chromium(tmp_path):
    from playwright.sync_api import sync_playwright

    frames = [seen("visible", number / 25)[:-1, :-1] for number in range(140)]  # Two groups.
    how = {"codec": "ffv1", "pix_fmt": "gray", "sound": "pcm_s16le"}
    result, _ = fuse(*(write(tmp_path / f"{name}.mkv", frames, **how) for name in "ab"))
    play = """video => new Promise(done => {
        video.onerror = () => done(video.error.message);
        video.onended = () => done([video.videoWidth, video.webkitAudioDecodedByteCount > 0]);
        Object.assign(video, {muted: true, currentTime: 5}).play();
    })"""
    (tmp_path / "page.html").write_text(f'<video preload="none" src="{result.name}"></video>')
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        assert page.eval_on_selector("video", play) == [COLS - 2, True]


def test_a_result_takes_at_most_twice_the_bytes_however_noisy_the_infrared(tmp_path):
    noise = np.random.default_rng(0).integers(60, size=(300, ROWS, COLS), dtype=np.uint8)
    infrared = write(tmp_path / "ir.mkv", noise + 100, codec="ffv1", pix_fmt="gray")
    thrifty = {"crf": "26", "preset": "veryfast", "g": "50"}
    visible = film(tmp_path / "vis.mp4", "visible", 0, 12, options=thrifty)
    assert fuse(infrared, visible)[0].stat().st_size < 2 * visible.stat().st_size


def test_a_result_can_be_smaller_and_have_fewer_frames(tmp_path, infrared):
    visible = film(tmp_path / "vis.mp4", "visible", 0, 2)
    times, frames = read(fuse(infrared, visible, "--video-size=64x64", "--video-fps=5")[0])
    assert_allclose(times, np.arange(10) / 5, atol=0.041)
    both = np.maximum(seen("visible", times[5]), seen("infrared", times[5]))
    assert np.abs(frames[5] - cv2.resize(both, (64, 36), interpolation=cv2.INTER_AREA)).mean() < 3


@pytest.mark.parametrize("flag", ["--clock-offset=soon", "--video-size=big", "--video-qp=99"])
def test_a_wrong_option_is_refused_by_its_name(flag):
    result = nightfuse("scene", "a.mp4", "b.mp4", "-o", "c.mp4", flag)
    assert_refused(result, f"{flag.partition('=')[0]} is wrong", "expected")
