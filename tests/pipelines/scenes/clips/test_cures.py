"""Clips come out right with no option, and their rows say what was mended."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from pipelines import fuse_archive
from pipelines.formats.clips import Clip
from pipelines.fuse.worker import SceneWorker
from pipelines.scenes.clips import footage
from pipelines.scenes.clips.rates import mend_rates
from pipelines.scenes.clips.segment_track import Placed
from pipelines.storage import File, Store
from support.images import read_rows
from support.nights import in_this_process
from support.recorder import COLS, FASTEST, film, ground, read, seen, strides, write

LOSSLESS, DEEP = {"codec": "ffv1", "pix_fmt": "gray"}, {"codec": "ffv1", "pix_fmt": "gray16le"}
NAMED = "gate_{}_20260301180000_20260301180012.mp4"


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "in"


def fuse(archive, method="average", **options):
    """The result of the scene that has both sensors, and what was mended in it."""
    with in_this_process():
        output = archive.with_name("out")
        fuse_archive(archive, output, method=method, metrics="none", video_qp=0, **options)
    [row] = [row for row in read_rows(output) if len(row["sources"]) == 2]
    assert row["error"] is None
    return output / row["output"], row["mended"]


def walk(role, count=20):
    return [seen(role, number / 10) for number in range(count)]


def counts_of(frames):
    return [frame * np.uint16(2) + 8000 for frame in frames]


def fuse_pair(archive, infrared, how):
    write(archive / "ir/a.mkv", infrared, 10, **how)
    write(archive / "vis/a.mkv", walk("visible"), 10, **LOSSLESS)
    result, mended = fuse(archive)
    return read(result)[1], mended


def test_a_shutters_step_and_rows_of_telemetry_change_nothing(archive):
    counts = counts_of(walk("infrared"))
    expected, untouched = fuse_pair(archive, counts, DEEP)
    words = np.zeros((2, COLS), np.uint16)
    words[0, :40] = np.random.default_rng(0).integers(0, 65536, 40)
    stepped = [np.vstack([f - np.uint16(250 * (n >= 15)), words]) for n, f in enumerate(counts)]
    fused, mended = fuse_pair(archive, stepped, DEEP)
    assert np.abs(fused - expected).max() <= 1
    assert (untouched, sorted(mended)) == ([], ["level", "telemetry"])


def test_a_lorry_that_fills_most_of_the_view_is_no_shutter(archive):
    counts = counts_of(walk("infrared"))
    for frame in counts[16:]:
        frame[:, : 3 * COLS // 4] = 8400
    fused, mended = fuse_pair(archive, counts, DEEP)
    assert np.abs(fused[19, :10, -20:] - fused[0, :10, -20:]).max() <= 1
    assert mended == []


def test_the_thermals_clock_is_not_printed_over_the_visibles(archive):
    infrared = walk("infrared")
    expected, _ = fuse_pair(archive, infrared, LOSSLESS)
    for number, frame in enumerate(infrared):
        cv2.putText(frame, f"21:59:{38 + number // 10}", (2, 9), cv2.FONT_HERSHEY_PLAIN, 0.8, 255)
    fused, mended = fuse_pair(archive, infrared, LOSSLESS)
    assert fused[:, :10].max() <= expected[:, :10].max()
    assert np.abs(fused - expected)[:, 14:].max() <= 1
    assert mended == ["lettering"]


@pytest.mark.parametrize(
    ("name", "wrong"), [(NAMED, "visible"), (NAMED, "infrared"), ("{}/a.mp4", "visible")]
)
def test_a_wrong_frame_rate_is_told_by_the_motion(archive, name, wrong):
    for role in ("infrared", "visible"):
        write(archive / name.format(role), walk(role, 120), 15 if role == wrong else 10)
    result, mended = fuse(archive)
    assert np.percentile(strides(result), 95) < 0.1 * FASTEST
    assert read(result)[0][-1] == pytest.approx(11.9 if name == NAMED else 119 / 15, abs=0.01)
    assert mended == ["frame-rate"]


@pytest.mark.parametrize("name", [NAMED, "{}/a.mp4"])
def test_a_clip_that_stops_early_keeps_its_rate(archive, name):
    film(archive / name.format("infrared"), "infrared", 0, 12, 10)
    film(archive / name.format("visible"), "visible", 0, 8, 10)
    result, mended = fuse(archive)
    assert (read(result)[0][-1], mended) == (pytest.approx(7.9), [])


def test_a_rate_is_tried_only_around_the_busiest_stretches(archive, monkeypatch):
    still = [ground()[:16, :16]]
    leading, other = (
        Clip(File.at(Store.at(archive), write(archive / name, still * count, 1).name))
        for name, count in (("vis.mp4", 400), ("ir.mp4", 390))
    )
    decoded, frames_at = [], other.frames_at
    monkeypatch.setattr(
        other, "frames_at", lambda at, **how: decoded.extend(at) or frames_at(at, **how)
    )
    assert not mend_rates(leading, [Placed(other, 0)], [None, None], reach=2)
    assert 24 < len(decoded) < 100


def test_a_span_does_not_try_the_rate_again(archive, monkeypatch):
    film(archive / "ir/a.mp4", "infrared", 0, 8, 10)
    film(archive / "vis/a.mp4", "visible", 0, 10, 10)
    tried, stage, by_span = [], SceneWorker.stage, []

    def counted(*arguments):
        before, staged = len(tried), stage(*arguments)
        by_span.append(len(tried) - before)
        return staged

    monkeypatch.setattr(footage, "mend_rates", lambda *arguments: tried.append(arguments) or False)
    monkeypatch.setattr(SceneWorker, "stage", counted)
    fuse(archive, tile=16)
    assert tried
    assert len(by_span) > 1
    assert not any(by_span)


def test_a_night_stays_as_light_where_the_thermal_stops(archive):
    film(archive / "ir/a.mp4", "infrared", 0, 1, 10)
    write(archive / "vis/a.mp4", [frame // 3 for frame in walk("visible", 15)], 10)
    levels = np.median(read(fuse(archive, method="learned-pyramid")[0])[1], axis=(1, 2))
    assert levels[0] > np.median(ground()) / 3 + 30
    assert np.ptp(levels) < 8


@pytest.mark.parametrize(
    ("codec", "options"), [("libx264", {"bf": "3", "b_strategy": "0"}), ("mpeg4", {"bf": "2"})]
)
def test_an_avi_of_variable_rate_with_b_frames_is_in_step(archive, codec, options):
    film(archive / "ir/a.mp4", "infrared", 0, 6, 10)
    ticks = [*range(12), *range(20, 30), *range(30, 45, 3), *range(45, 60)]
    (archive / "vis").mkdir()
    with av.open(str(archive / "vis/a.avi"), "w") as container:
        stream = container.add_stream(codec, 10, options | {"b": "2M"})
        stream.height, stream.width = ground().shape
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(seen("visible", tick / 10), "gray")
            frame.pts, frame.time_base = tick, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    result, _ = fuse(archive)
    assert read(result)[0] == pytest.approx(np.array(ticks) / 10, abs=0.01)
    assert strides(result).max() < 0.1 * FASTEST


@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
@pytest.mark.parametrize("late", ["audio", "video"])
def test_sound_that_is_stamped_far_away_gets_the_pictures_length(archive, tmp_path, sound, late):
    film(archive / "ir/a.mp4", "infrared", 0, 2, 10)
    plain = film(tmp_path / "plain.mkv", "visible", 0, 2, 10, sound=sound)
    (archive / "vis").mkdir()
    with av.open(str(plain)) as source, av.open(str(archive / "vis/a.mkv"), "w") as target:
        streams = {own: target.add_stream_from_template(own) for own in source.streams}
        for packet in filter(lambda packet: packet.size, source.demux()):
            delay = round(3600 / packet.time_base) * (packet.stream.type == late)
            packet.pts, packet.dts = packet.pts + delay, (packet.dts or 0) + delay
            packet.stream = streams[packet.stream]
            target.mux(packet)
    with av.open(str(fuse(archive)[0])) as result:
        assert result.duration / av.time_base == pytest.approx(2, abs=0.2)
        assert sum(frame.samples for frame in result.decode(audio=0)) > 14_000
