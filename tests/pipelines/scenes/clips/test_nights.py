"""A recorder's folder, fused night after night with no option that matters but the paths."""

import os
from datetime import timedelta

import numpy as np
import pytest

from pipelines import fuse_archive
from support.commands import nightfuse
from support.images import read_rows
from support.nights import in_this_process
from support.recorder import EVENING, FASTEST, Sensor, film, ground, strides, write

DAY = 86_400
ONE_FRAME = FASTEST / 9
VISIBLE = Sensor("visible", "gate_visible_%Y%m%d%H%M%S.mp4")
THERMAL = Sensor("infrared", "gate_thermal_%Y%m%d%H%M%S.mp4", rate=9)


@pytest.fixture(autouse=True)
def without_ray():
    with in_this_process():
        yield


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "in"


def run(folder, **options):
    options = {"method": "maximum", "metrics": "none"} | options
    summary = fuse_archive(folder, folder.with_name("out"), **options)
    assert not summary.failures
    rows = read_rows(summary.output)
    for row in rows:
        row["strides"] = strides(folder.with_name("out") / row["output"])
    return summary, rows


def test_three_cameras_with_wrong_clocks_and_a_gap_night_after_night(folder):
    frigate = "%Y-%m-%d/%H/yard_{}/%M.%S.mp4"
    dated = "roof/{}/%Y-%m-%d/%H-%M-%S.mkv"
    cameras = [
        (VISIBLE, Sensor("infrared", THERMAL.layout, 9, ahead=1.4)),
        (
            Sensor("visible", frigate.format("visible")),
            Sensor("infrared", frigate.format("thermal"), 9, -3.7),
        ),
        (
            Sensor("visible", dated.format("visible"), ahead=2.2),
            Sensor("infrared", dated.format("thermal"), 9),
        ),
    ]
    for visible, thermal in cameras:
        visible.record(folder, 0.3, 8.4, count=2)
        segments = thermal.record(folder, 0, 52 / 9, count=3)
    segments[1].unlink()

    summary, rows = run(folder)
    assert summary.fused == 7
    # By its clock, the yard's thermal sensor began before the visible.
    spare = rows.pop(next(n for n, row in enumerate(rows) if "thermal" in row["scene"]))
    assert (spare["files_per_role"], spare["doubts"]) == ([1, 0], [])
    assert [row["camera"] for row in rows] == ["yard"] * 2 + ["gate"] * 2 + ["roof"] * 2
    assert [row["doubts"] for row in rows] == [[]] * 4 + [["incomplete"]] * 2
    assert rows[2]["taken_at"] == EVENING
    assert rows[2]["clock_offset"] == pytest.approx(1.4, abs=1)
    assert max(row["strides"].max() for row in rows[:4]) < ONE_FRAME
    roof = np.concatenate([row["strides"] for row in rows[4:]])
    assert np.nanmax(roof) < ONE_FRAME
    assert np.isnan(roof).sum() == pytest.approx(57, abs=2)

    for sensor in cameras[0]:
        sensor.record(folder, DAY, 4)
    summary, _ = run(folder)
    assert (summary.fused, summary.current) == (1, 7)


def test_a_neighbour_that_barely_overlaps_raises_no_doubt(folder):
    VISIBLE.record(folder, 24.6, 12)
    Sensor("infrared", THERMAL.layout, 9, ahead=1.4).record(folder, 18, 9, count=3)
    [row] = (row for row in run(folder)[1] if row["clock_offset"])
    assert (row["doubts"], row["strides"].max() < ONE_FRAME) == ([], True)


def test_a_given_offset_is_obeyed_and_a_wrong_one_is_doubted(folder):
    VISIBLE.record(folder, 0, 6)
    Sensor("infrared", THERMAL.layout, 9, ahead=3600).record(folder, -1, 8)
    [row] = run(folder, clock_offset={"infrared": 3600})[1]
    assert (row["doubts"], row["strides"].max() < ONE_FRAME) == ([], True)
    [row] = run(folder, clock_offset={"visible": -3601})[1]
    assert (row["doubts"], row["clock_offset"]) == (["out-of-sync"], pytest.approx(3600, abs=0.1))
    [row] = run(folder, clock_offset={"infrared": 3601, "": "auto"})[1]
    assert (row["doubts"], row["strides"].max() < ONE_FRAME) == ([], True)


def test_clocks_are_left_alone_where_nothing_moves(folder):
    noise = np.random.default_rng(0).integers(6, size=(2, 60, *ground().shape), dtype=np.uint8)
    for sensor, own in zip((VISIBLE, THERMAL), noise, strict=True):
        write(folder / sensor.name(0), ground() + own, 10)
    [row] = run(folder)[1]
    assert row["clock_offset"] is None
    assert "out-of-sync" not in row["doubts"]


def test_motion_that_fits_at_no_offset_within_reach_is_doubted(folder):
    VISIBLE.record(folder, 0, 10)
    film(folder / THERMAL.name(0), "infrared", 60, 10, 9)
    [row] = run(folder)[1]
    assert (row["doubts"], row["clock_offset"]) == (["out-of-sync"], None)


def test_a_thermal_segment_alone_is_passed_through(folder):
    VISIBLE.record(folder, DAY, 2)
    THERMAL.record(folder, DAY, 2)
    [alone] = THERMAL.record(folder, 0, 2)
    _, rows = run(folder)
    [row] = (row for row in rows if row["sources"] == [alone.name])
    assert (row["doubts"], len(row["strides"])) == (["incomplete"], 18)

    VISIBLE.record(folder, 0, 2)
    summary, rows = run(folder, prune=True)
    assert (summary.fused, summary.pruned, [row["doubts"] for row in rows]) == (1, 1, [[], []])


@pytest.mark.parametrize("names", [(THERMAL.name(0), VISIBLE.name(0)), ("ir/a.mp4", "vis/a.mp4")])
def test_the_thermal_is_passed_through_when_the_visible_stops(folder, names):
    film(folder / names[0], "infrared", 0, 10, 9)
    film(folder / names[1], "visible", 0, 0.9, 10)
    rows = sorted(run(folder)[1], key=lambda row: len(row["sources"]))
    assert [len(row["strides"]) for row in rows] == [90, 9]
    assert rows[0]["doubts"] == ["incomplete"]
    assert run(folder)[0].current == 2


def test_a_late_segment_makes_only_the_scenes_that_it_touches_stale(folder):
    VISIBLE.record(folder, 0, 3, count=3)
    THERMAL.record(folder, 0, 4, count=2)
    assert [row["doubts"] for row in run(folder)[1]] == [[], [], ["incomplete"]]
    THERMAL.record(folder, 8, 4)
    summary, rows = run(folder)
    assert (summary.fused, summary.current, [row["doubts"] for row in rows]) == (2, 2, [[]] * 4)
    assert rows[-1]["sources"] == [THERMAL.name(8)]  # It goes on after the last visible one.


@pytest.mark.parametrize("slow", [VISIBLE, THERMAL])
def test_a_segment_that_is_still_being_written_waits(folder, slow):
    for sensor in (VISIBLE, THERMAL):
        sensor.record(folder, 0, 2, count=2)
    latest = folder / slow.name(2)
    whole = latest.read_bytes()
    latest.write_bytes(whole[: len(whole) // 2])
    summary, rows = run(folder)
    assert (summary.status, len(rows)) == ("ok", 1)
    assert [*summary.waiting.values()] == [f"{latest} is still being written"]
    latest.write_bytes(whole)
    summary, rows = run(folder)
    assert (summary.waiting, [row["doubts"] for row in rows]) == ({}, [[], []])


def test_a_segment_that_its_recorder_abandoned_fails(folder):
    THERMAL.record(folder, 0, 1)
    [broken] = VISIBLE.record(folder, 0, 1)
    broken.write_bytes(broken.read_bytes()[:2000])
    os.utime(broken, (0, 0))
    summary = fuse_archive(folder, folder.with_name("out"), method="maximum")
    assert (summary.waiting, broken.name in summary.failures[0].error) == ({}, True)


def test_containers_tell_the_times_that_names_do_not(folder, monkeypatch):
    for name, role, starts in (("vis", "visible", (1, 4)), ("ir", "infrared", (0, 2, 4, 6))):
        for number, start in enumerate(starts):
            created, seconds = EVENING + timedelta(seconds=start), starts[1] - starts[0]
            film(folder / f"{name}/{number}.mp4", role, start, seconds, 10, created=created)
    _, rows = run(folder, clock_offset=0)
    assert [row["taken_at"].second for row in rows] == [51, 54]
    assert max(row["strides"].max() for row in rows) < 1
    monkeypatch.delattr("pipelines.formats.clips.Clip")  # The output has kept the times.
    assert run(folder, clock_offset=0)[0].current == 2


def test_one_pair_is_matched_by_its_names_or_its_containers(folder):
    for thermal, visible in ((THERMAL.name(0), VISIBLE.name(1)), ("ir.mp4", "vis.mp4")):
        tags = [
            {"created": EVENING + timedelta(seconds=s)} if "ir." in thermal else {} for s in (0, 1)
        ]
        film(folder / thermal, "infrared", 0, 3, 10, **tags[0])
        film(folder / visible, "visible", 1, 2, 10, **tags[1])
        flags = "-o", folder / "out.mp4", "--method=maximum", "--clock-offset=0"
        assert nightfuse("scene", folder / thermal, folder / visible, *flags).returncode == 0
        assert strides(folder / "out.mp4").max() < 1
