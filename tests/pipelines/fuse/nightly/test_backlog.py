"""Tonight's scenes come first, a run ends in time, and a run can be held to a period."""

import shutil
from datetime import datetime
from types import SimpleNamespace

import pytest
from PIL import ExifTags, Image

from pipelines.cluster import stage
from pipelines.config.jobs import FuseConfig
from pipelines.fuse import backlog, job
from pipelines.fuse.worker import SceneWorker
from support.commands import assert_refused
from support.images import encoded, texture
from support.nights import Night, correcting, write_scenes

pytestmark = pytest.mark.usefixtures("without_ray")
QUICK = {"method": "average", "metrics": "none", "register": "none"}
DAYS = [f"2026-03-0{day}/a" for day in range(1, 7)]


@pytest.fixture
def night(tmp_path):
    """Its files were written in the opposite order to that of their days."""
    night = Night(tmp_path, "", **QUICK)
    write_scenes(night.input.url, DAYS[::-1])
    night.run()
    return night


@pytest.fixture
def begun(monkeypatch):
    """The scenes that are begun. Each takes half an hour, by the only clock that runs go by."""

    def fuse(worker, work):
        scenes.append(work.scene.name)
        return usual(worker, work)

    scenes, usual = [], SceneWorker.fuse
    monkeypatch.setattr(SceneWorker, "fuse", fuse)
    for module in (job, backlog, stage):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: 1800 * len(scenes)))
    return scenes


def test_new_scenes_go_before_a_new_methods_backlog_and_later_runs_finish_it(night, begun):
    write_scenes(night.input.url, new := ["2026-02-01/a", "2026-02-02/a"])
    night.options["method"] = "maximum"
    result = night.command("--stop-after=2h")
    assert (result.returncode, begun) == (0, [*new[::-1], DAYS[5], DAYS[4]])
    assert "4 stale results left for later runs, which will take about 2.0 h" in result.stdout
    assert [night.run(stop_after="90m").left for _ in range(2)] == [1, 0]
    assert (night.run().current, begun[2:]) == (8, DAYS[::-1])


@pytest.mark.parametrize(
    ("new", "options", "corrected"),
    [(0, {}, 2), (1, {}, 2), (3, {}, 3), (1, {"stop_after": "3h"}, 5)],
)
def test_corrections_get_an_hour_or_what_new_scenes_took(night, begun, new, options, corrected):
    write_scenes(night.input.url, [f"2026-02-01/{number}" for number in range(new)])
    with correcting(lambda *_: True):
        summary = night.run(**options)
    assert (summary.status, summary.left) == ("ok", 6 - corrected)
    assert begun[new:] == DAYS[::-1][:corrected]


def test_what_the_user_has_changed_is_not_held_to_that_hour(night, begun):
    assert (night.run(format="jpeg").fused, night.summary.left) == (6, 0)


def test_a_dry_run_estimates_from_what_results_have_taken(night):
    spent = sum(row["seconds"] for row in night.rows())
    assert night.run(dry_run=True, force=True, workers=2).left_seconds == pytest.approx(spent / 2)
    assert (
        "would take about 1 s on 2 workers"
        in night.command("--dry-run", "--force", "--workers=2").stdout
    )


def test_a_run_that_is_out_of_time_keeps_staged_tiles(night):
    night.output.publish(tile := f"staging/{'0' * 16}-{'1' * 20}-{'2' * 20}/64-0-0", b"a tile")
    assert night.run(force=True, stop_after=0).left == 6
    assert tile in night.output.list()


def test_a_run_that_is_out_of_time_surveys_no_camera(night):
    assert (night.run(camera="*", stop_after=0).left, night.output.list("cameras")) == (6, {})
    assert (night.run(camera="*").fused, len(night.output.list("cameras")) > 0) == (6, True)


def test_scenes_outside_the_period_are_neither_fused_nor_gone_nor_pruned(night, tmp_path):
    for day in (DAYS[0], DAYS[2], DAYS[5]):
        shutil.rmtree((tmp_path / "in" / day).parent)
    redone = night.redone(since="2026-03-03", until="2026-03-04", force=True, prune=True)
    assert (redone, night.summary.orphans) == ([f"average/{DAYS[3]}"], [(DAYS[2], "average")])
    assert [row["scene"] for row in night.rows()] == [*DAYS[:2], *DAYS[3:]]
    assert (night.run(since="2027-01-01", prune=True).status, night.summary.scenes) == ("ok", 0)


def test_exif_tells_the_time_where_names_do_not_and_a_scene_without_any_is_named(tmp_path):
    night = Night(tmp_path, "u", **QUICK)
    for name, hour in (("dusk", 18), ("noon", 12)):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:03:01 {hour}:00:00"
        for role in ("ir", "vis"):
            night.input.publish(f"{role}/{name}.jpg", encoded(texture(), "jpeg", exif=exif))
    assert night.redone(since="2026-03-01T15:00") == ["average/dusk"]
    assert list(night.summary.skipped) == ["u"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ({"stop_after": "1h30m"}, 5400),
        ({"stop_after": "90"}, 90),
        ({"since": "2026-03-01T12:00+02:00"}, datetime(2026, 3, 1, 10)),
        ({"until": datetime(2026, 3, 1).date()}, datetime(2026, 3, 1, 23, 59, 59, 999999)),
    ],
)
def test_times_are_read_as_people_write_them(option, value):
    assert getattr(FuseConfig.load(None, {"input": "a", "output": "b", **option}), *option) == value


@pytest.mark.parametrize(
    "flags", [["--stop-after=soon"], ["--since=May"], ["--since=2026-03-02", "--until=2026-03-01"]]
)
def test_a_time_that_makes_no_sense_is_refused(tmp_path, flags):
    assert_refused(Night(tmp_path, "a").command(*flags), flags[0].partition("=")[0])
