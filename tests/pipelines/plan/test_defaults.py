"""What the user did not choose never makes a result stale. What they chose does."""

from dataclasses import replace

import pytest

from fusion import tasks
from pipelines.archive import describing
from pipelines.archive.cameras import CameraPatterns
from pipelines.plan import corrections, steps
from support.images import encoded, texture, write_pairs
from support.nights import Night, in_this_process


@pytest.fixture(autouse=True)
def without_report():
    with in_this_process():
        yield


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path, "ab", method="average", metrics="none")


@pytest.fixture
def release(monkeypatch):
    """Makes the next release, with these changes to the task."""

    def release(**changes):
        task = tasks.INFRARED_VISIBLE
        monkeypatch.setitem(tasks.TASKS, task.name, replace(task, **changes))
        monkeypatch.setattr(corrections, "_THIS_RELEASE", corrections.present_revision() + 1)

    return release


def test_a_new_default_method_is_for_new_scenes(night, release):
    release(default_method="average")
    night.run(method=None)
    release(default_method="maximum")
    write_pairs(night.input.url, "c")
    night.input.publish("ir/b.png", encoded(texture(seed=9)))
    assert night.redone(method=None) == ["average/b", "maximum/c"]
    assert night.summary.current == 1
    assert night.redone(method="maximum") == ["maximum/a", "maximum/b"]


def test_a_new_default_setting_holds_for_old_results_once_it_is_named(night, release):
    options = {"method": "sr", "camera": "*"}
    night.run(**options)
    release(default_settings={"sr": {"step": 4}})
    write_pairs(night.input.url, "c")
    assert night.redone(**options) == ["sr/c"]
    assert len(night.output.list("cameras")) == 1
    assert night.redone(**options, set={"step": 4}) == ["sr/a", "sr/b"]
    assert night.redone(**options) == []


def test_new_default_metrics_are_scored_once_they_are_named(night, release):
    release(default_metrics=("en",))
    night.run(metrics=None)
    release(default_metrics=("en", "sd"))
    assert night.redone(metrics=None) == []
    assert night.run(metrics="default").scored == 2


def test_a_camera_that_a_release_finds_is_no_change_but_a_named_one_is(night, release, monkeypatch):
    night.run()
    release()
    with monkeypatch.context() as patch:
        patch.setattr(
            CameraPatterns, "camera_of", lambda _, name, *origin: (origin and "found") or None
        )
        write_pairs(night.input.url, "c")
        assert night.redone() == ["average/c"]
        assert night.redone() == []
    assert len(night.redone(camera="*")) == 3
    assert night.summary.stale == {"camera changed": 3}


def test_a_companion_that_a_release_reads_counts_from_then_on(night, release, monkeypatch):
    night.input.publish("ir/a.prj", b"first")
    with monkeypatch.context() as patch:
        patch.setattr(describing, "sidecar_names", lambda _: {})
        night.run()
    release()
    assert night.redone() == []
    night.input.publish("ir/a.prj", b"another")
    assert night.redone() == ["average/a"]


@pytest.mark.parametrize(
    "option",
    [{"video_qp": 20}, {"video_steady": False}, {"clock_offset": 3}, {"units": "stored"}],
    ids=str,
)
def test_an_option_that_stills_do_not_use_leaves_them(night, option):
    night.run(camera="*")
    assert night.redone(camera="*", **option) == []


def test_an_option_counts_however_it_is_spelled_and_also_when_it_is_dropped(night):
    night.run(register="2,-1", nodata=0, mask={"visible": "1,2,3,4"})
    nodata = {"infrared": 0, "visible": 0}
    assert night.redone(register=[2, -1], nodata=nodata, mask={"visible": [[1, 2, 3, 4]]}) == []
    assert len(night.redone(register=[2, -1], nodata=nodata)) == 2


def test_only_what_has_changed_gets_a_close_look(night, monkeypatch):
    night.run(camera="*")
    night.input.publish("ir/b.png", encoded(texture(seed=9)))
    seen, step = [], steps.StalenessCheck.step
    monkeypatch.setattr(
        steps.StalenessCheck, "step", lambda *given: seen.append(given[1].name) or step(*given)
    )
    assert (night.run(camera="*", dry_run=True).current, seen) == (1, ["b"])
