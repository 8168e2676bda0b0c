"""A gate's footage, night after night. Times are seconds after `EVENING`."""

from datetime import timedelta

import av
import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.fuse import events, worker
from pipelines.output.events.events import Events
from pipelines.output.events.table import read_events
from pipelines.plan import recipes
from pipelines.storage import Store
from support.commands import nightfuse
from support.images import read_rows
from support.nights import in_this_process
from support.recorder import EVENING, ground, read, write

RATE, SEGMENT = 5, 10


class Gate:
    def __init__(self, place):
        self.input, self.output, self.visits = place / "in", place / "out", []

    def picture(self, time):
        """The visitor is in rows 30 to 50."""
        picture = ground().copy()
        for times, places in self.visits:
            if times[0] <= time <= times[-1]:
                left = round(np.interp(time, times, places))
                picture[30:50, left : left + 7] = 230
        return picture

    def walk(self, start, end):
        self.visits.append(((start, end), (8, 110)))

    def record(self, *starts, roles=("visible", "thermal")):
        for start in starts:
            frames = [self.picture(start + n / RATE) for n in range(SEGMENT * RATE)]
            for role in roles:
                write(self.input / f"gate_{role}_{stamp(start)}.mp4", frames, RATE)

    def shoot(self, times, name=lambda time: stamp(time)):
        for time in times:
            noise = np.random.default_rng(time).integers(3, size=ground().shape, dtype=np.uint8)
            for role in ("ir", "vis"):
                (folder := self.input / "gate" / role).mkdir(parents=True, exist_ok=True)
                PIL.Image.fromarray(self.picture(time) + noise).save(folder / f"{name(time)}.png")

    def run(self, **options):
        usual = {"method": "maximum", "metrics": "none", "register": "none"}
        summary = fuse_archive(self.input, self.output, **usual | options)
        assert (summary.failures, summary.warnings) == ([], [])
        named = {row[name] for row in self.events for name in ("picture", "clip")}
        assert named - {None} == set(Store.at(self.output).list("events"))
        return summary

    @property
    def events(self):
        return read_events(Store.at(self.output)).to_pylist()

    @property
    def spans(self):
        return [
            tuple((e[end] - EVENING).total_seconds() for end in ("start", "end"))
            for e in self.events
        ]

    @property
    def rows(self):
        return read_rows(str(self.output))


def stamp(seconds):
    return f"{EVENING + timedelta(seconds=seconds):%Y%m%d%H%M%S}"


def about(*spans):
    return [pytest.approx(span, abs=0.5) for span in spans]


@pytest.fixture
def gate(tmp_path):
    with in_this_process():
        yield Gate(tmp_path)


def test_a_visit_is_one_event_across_segments_and_runs_and_keeps_its_id(gate):
    gate.walk(16, 24)
    gate.record(0, 10)
    summary, [first] = gate.run(tile=16), gate.events
    assert (summary.events, summary.new_events, summary.events_by_camera) == (1, 1, {"gate": 1})
    gate.record(20)
    summary, [event] = gate.run(), gate.events
    assert (summary.events, summary.new_events, event["event"]) == (1, 0, first["event"])
    assert gate.spans == about((16, 24))
    assert event["scenes"] == [row["scene"] for row in gate.rows if row["telling_at"] is not None]
    assert len(event["scenes"]) == 2

    x, y, width, height = event["box"]
    assert (y, width, height) == pytest.approx((30, 7, 20), abs=2)
    picture = np.asarray(PIL.Image.open(gate.output / event["picture"]).convert("L"))
    assert picture[y : y + height, x : x + width].mean() > 190
    times, frames = read(gate.output / event["clip"])
    assert times[-1] == pytest.approx(12, abs=0.7)
    assert times[frames.max(axis=(1, 2)) > 190][[0, -1]] == pytest.approx((2, 10), abs=0.5)
    with av.open(str(gate.output / event["clip"])) as clip:
        assert (clip.streams.video[0].name, clip.streams.video[0].pix_fmt[-4:]) == ("h264", "420p")


@pytest.mark.parametrize("ahead", [0, 7])
def test_a_thermal_clip_that_is_also_passed_through_shows_no_visit_twice(gate, ahead):
    visits = (2, 7), (15, 23), (33, 38)
    for visit in visits:
        gate.walk(*visit)
    frames = [gate.picture(n / RATE) for n in range(40 * RATE)]
    write(gate.input / f"gate_thermal_{stamp(ahead)}.mp4", frames, RATE)
    write(gate.input / f"gate_visible_{stamp(0)}.mp4", frames[: 20 * RATE], RATE)
    gate.run()
    fused, alone = (row["scene"] for row in gate.rows)
    assert gate.spans == about(*visits)
    assert [set(event["scenes"]) for event in gate.events] == [{fused}, {fused, alone}, {alone}]
    lengths = [read(gate.output / event["clip"])[0][-1] for event in gate.events]
    assert lengths == pytest.approx([9, 12, 9], abs=1)


def test_a_visitor_who_waits_until_he_is_background_is_one_event(gate):
    gate.visits.append(((3, 7, 43, 47), (8, 60, 60, 110)))
    gate.record(*range(0, 50, SEGMENT))
    gate.run()
    assert gate.spans == [pytest.approx((3, 47), abs=2.5)]


def test_rows_tell_quiet_footage_from_footage_that_was_not_seen(gate):
    gate.record(0)
    gate.record(100, roles=["visible"])
    gate.record(200, roles=["thermal"])
    gate.walk(302, 308)
    gate.record(300, roles=["thermal"])
    gate.run()
    rows = sorted(gate.rows, key=lambda row: row["taken_at"])
    assert [(row["watched"], row["duration"], row["unseen"]) for row in rows[:3]] == [
        ("yes", 10, []),
        ("no-thermal", 10, [[0, 10]]),
        ("yes", 10, []),
    ]
    assert gate.spans == about((302, 308))


def test_a_camera_that_moves_has_no_events_and_its_row_says_so(gate):
    gate.walk(2, 8)
    fixed = gate.picture
    gate.picture = lambda time: np.roll(fixed(time), round(10 * time), axis=1)
    gate.record(0)
    gate.run()
    assert (gate.events, gate.rows[0]["watched"]) == ([], "camera-moves")


def test_events_follow_their_scenes_and_are_not_doubled_by_methods(gate):
    gate.walk(2, 8)
    gate.walk(102, 108)
    gate.record(0, 100)
    gate.run()
    before = gate.events
    gate.run(method=["maximum", "average"], video_size=(64, 36))
    assert [event["event"] for event in gate.events] == [event["event"] for event in before]
    assert gate.events[0]["box"][3] == pytest.approx(10, abs=1)
    assert PIL.Image.open(gate.output / gate.events[0]["picture"]).size == (64, 36)
    for file in gate.input.glob(f"*{stamp(0)}*"):
        file.unlink()
    gate.run(method=["maximum", "average"], video_size=(64, 36), prune=True)
    assert [event["event"] for event in gate.events] == [before[1]["event"]]


@pytest.mark.parametrize("step", [(events._Worker, "cut"), (Events, "_state")])
def test_a_run_that_is_killed_leaves_the_events_to_the_next(gate, monkeypatch, step):
    def die(*_):
        raise KeyboardInterrupt

    gate.walk(2, 8)
    gate.record(0)
    with monkeypatch.context() as patch:
        patch.setattr(*step, die)
        with pytest.raises(KeyboardInterrupt):
            gate.run()
    summary = gate.run()
    assert (summary.fused, summary.new_events, gate.spans) == (0, 1, about((2, 8)))


def test_what_is_lost_is_made_again_and_an_idle_night_writes_none_of_it(gate):
    gate.walk(2, 8)
    gate.record(0)
    gate.run()
    [event], store = gate.events, Store.at(gate.output)
    store.delete(event["clip"])
    gate.run()
    store.publish("events.parquet", b"PAR1")
    gate.run()
    assert [own["clip"] for own in gate.events] == [event["clip"]]
    before = store.stat("events.parquet"), store.list("events")
    assert gate.run().events == 1
    assert (store.stat("events.parquet"), store.list("events")) == before


def test_a_users_own_table_of_that_name_is_kept(gate):
    gate.record(0)
    gate.output.mkdir()
    pq.write_table(theirs := pa.table({"guest": ["Ann"]}), gate.output / "events.parquet")
    [warning] = fuse_archive(gate.input, gate.output, method="maximum", metrics="none").warnings
    assert "move it away" in warning
    assert pq.read_table(gate.output / "events.parquet") == theirs


def test_zones_and_a_least_size_hold_for_past_nights_without_fusing_again(gate):
    gate.walk(1, 9)
    gate.record(0)
    gate.run()
    assert not gate.run(cameras={"gate": {"ignore_zones": [[0, 0, 62, 72]]}}).fused
    assert gate.spans == [pytest.approx((5.3, 9), abs=0.6)]
    assert not gate.run(cameras={"gate": {"least_event_size": 30}}).events
    assert gate.run().events == 1


def test_stored_clips_get_their_events_without_being_fused_again(gate, monkeypatch):
    gate.walk(2, 8)
    gate.record(0)
    with monkeypatch.context() as earlier:
        earlier.setattr(recipes, "present_revision", lambda: 2)
        earlier.setattr(recipes.FuseConfig, "lookout", None)
        gate.run()
    [before] = gate.rows
    flags = "--method=maximum", "--metrics=none", "--register=none"
    plan = nightfuse("fuse", gate.input, gate.output, *flags, "--dry-run").stdout
    assert "it was not watched for events" in plan
    monkeypatch.delattr(worker.SceneWorker, "_publish")
    assert (
        "Events:   1 new (1 at gate)" in nightfuse("fuse", gate.input, gate.output, *flags).stdout
    )
    assert gate.spans == about((2, 8))
    assert gate.rows[0]["output_version"] == before["output_version"]


def test_only_events_fuses_excerpts_which_never_replace_a_whole_result(gate):
    gate.walk(3, 6)
    gate.walk(104, 107)
    gate.record(0)
    gate.run()
    [whole] = gate.rows
    gate.record(100, 200)
    assert gate.run(only_events=True, tile=16, video_qp=20).fused == 3
    kept, busy, quiet = gate.rows
    assert (kept["output"], len(read(gate.output / kept["output"])[0])) == (whole["output"], 50)
    assert (busy["label"], busy["excerpts"]) == ("maximum-events", about((3, 8)))
    assert read(gate.output / busy["output"])[0][[0, 1, -1]] == pytest.approx((0, 3, 8), abs=0.5)
    assert (quiet["excerpts"], len(read(gate.output / quiet["output"])[0])) == ([], 1)
    assert {*busy["doubts"], *quiet["doubts"]} <= set(kept["doubts"])
    assert gate.spans == about((3, 6), (104, 107))
    ids = [event["event"] for event in gate.events]
    gate.run(video_qp=20)
    assert [(own["event"], own["label"]) for own in gate.events] == [(i, "maximum") for i in ids]


def test_only_events_fuses_a_visit_that_a_wrong_clock_puts_in_the_next_segment(gate):
    gate.visits.append(((2, 4, 5, 8), (8, 70, 40, 110)))
    gate.record(0, 10, roles=["visible"])
    gate.visits[0] = (11, 13, 14, 17), gate.visits[0][1]
    gate.record(0, 10, 20, roles=["thermal"])
    gate.run(only_events=True)
    assert gate.rows[0]["excerpts"] == about((1, 9))


def test_only_events_is_refused_without_a_thermal_camera(gate):
    gate.record(0)
    with pytest.raises(SettingsError, match="needs a thermal camera"):
        gate.run(only_events=True, task="multi-focus")


def test_a_series_of_stills_has_events_also_across_runs(gate):
    gate.walk(300, 360)
    gate.shoot(range(0, 301, 60))
    gate.run(camera="{camera}/*")
    [first] = gate.events
    gate.shoot(range(360, 700, 60))
    gate.run(camera="{camera}/*", only_events=True)
    [event] = gate.events
    assert (gate.spans, event["event"]) == ([(300, 360)], first["event"])
    assert {(row["label"], row["watched"], row["duration"]) for row in gate.rows} == {
        ("maximum", "yes", 60)
    }
    assert len(read(gate.output / event["clip"])[0]) == 2


def test_earlier_stills_wait_for_a_run_that_has_time(gate, monkeypatch):
    gate.walk(300, 360)
    gate.shoot(range(0, 700, 60))
    with monkeypatch.context() as patch:
        patch.setattr(events, "series_to_watch", lambda *_: ())
        gate.run(camera="{camera}/*")
    assert [gate.run(camera="{camera}/*", stop_after=s).events for s in (0, "1h")] == [0, 1]


def test_a_runs_own_stills_are_watched_when_time_is_up(gate, monkeypatch):
    monkeypatch.setattr(events, "_MOST_SECONDS_FOR_STILLS", 0)
    gate.walk(300, 360)
    gate.shoot(range(0, 700, 60))
    assert gate.run(camera="{camera}/*").events == 1


def test_numbered_stills_that_share_a_date_get_their_clip(gate):
    gate.walk(8, 10)
    gate.shoot(range(16), name=lambda number: f"2026-03-01_snap_{number}")
    gate.run(camera="{camera}/*")
    [event] = gate.events
    assert len(read(gate.output / event["clip"])[0]) == 3


def test_stills_that_are_only_numbered_have_events_without_times(gate):
    gate.walk(4, 6)
    gate.shoot(range(12), name=str)
    gate.run(camera="{camera}/*")
    [event] = gate.events
    assert (event["start"], event["scenes"]) == (None, ["gate/4", "gate/5", "gate/6"])
