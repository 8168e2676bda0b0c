"""Stored state is checked before it is trusted, and our own failures cost no good row."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from pipelines.cluster import session
from pipelines.errors import ClusterError
from pipelines.fuse import worker
from pipelines.storage import local
from support.commands import assert_refused, nightfuse
from support.images import encoded, texture, write_pairs
from support.nights import Night

pytestmark = pytest.mark.usefixtures("without_ray")
QUICK = {"method": "average", "metrics": "none"}
NO_SPACE = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path, **QUICK)
    night.run()
    return night


def command(night, *flags):
    locations = night.input.url, night.output.url
    return nightfuse("fuse", *locations, "--method=average", "--metrics=none", *flags)


def fill_disk(patch, is_refused):
    def replace_if_room(path, content):
        if is_refused(path):
            raise NO_SPACE
        return replace(path, content)

    replace = local._replace
    patch.setattr(local, "_replace", replace_if_room)


@pytest.mark.parametrize(
    "damage", [lambda data: data.replace(b"255", b"245", 1), lambda data: data[:-9]]
)
def test_a_damaged_camera_file_is_refused_with_its_cure(tmp_path, damage):
    night = Night(tmp_path, "a", camera="*", **QUICK)
    night.run()
    [key] = night.output.list("cameras")
    night.output.publish(key, damage(night.output.read(key)))
    write_pairs(night.input.url, "b")
    [failure] = night.run().failures
    assert f"{key} is damaged: restore it, or delete it" in failure.error
    night.output.delete(key)
    assert night.run().failures == []


def test_damaged_history_is_mended_while_the_table_is_whole(night):
    [oldest] = night.output.list("history")
    night.output.publish(oldest, night.output.read(oldest)[:-20])
    assert "is damaged, and is made anew" in night.run().warnings[0]
    write_pairs(night.input.url, "d")
    night.run()
    night.output.delete("metrics.parquet")
    assert (night.run().current, night.summary.warnings) == (4, [])


def test_a_full_output_ends_the_run_and_the_rows_stay(night, monkeypatch):
    rows = night.rows()
    fill_disk(monkeypatch, lambda path: "fused" in path.parts)
    result = command(night, "--force", "--max-failures=50")
    assert_refused(result, "No space left", "--prune")
    assert night.rows() == rows


def test_a_record_that_a_full_output_left_open_is_closed_later(night, monkeypatch):
    def is_refused(path):
        written.append(path.parent.name)
        return "average" in written

    written = []
    with monkeypatch.context() as patch:
        fill_disk(patch, is_refused)
        assert command(night, "--force").returncode == 2
    assert night.records()[-1]["status"] == "running"
    assert night.run().current == 3
    assert [record["status"] for record in night.records()] == ["ok", "interrupted", "ok"]


def test_a_full_scratch_disk_is_named_and_costs_no_row(night, monkeypatch):
    def no_folder(**_):
        raise NO_SPACE

    rows = night.rows()
    monkeypatch.setattr(worker.tempfile, "TemporaryDirectory", no_folder)
    assert "the scratch disk" in night.run(force=True).failures[0].error
    assert night.rows() == rows


def test_a_full_disk_under_ray_is_named(monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    with pytest.raises(ClusterError, match=f"{tmp_path}, where Ray writes, is full"):
        session._require_room_for_logs()


def test_a_camera_with_a_long_name_is_fused(tmp_path):
    night = Night(tmp_path, "", camera="{camera}/*", **QUICK)
    write_pairs(tmp_path / "in" / ("ж" * 54))
    assert (night.run().fused, night.run().current) == (3, 3)


def test_a_scene_whose_result_can_have_no_name_is_refused_once(tmp_path):
    night = Night(tmp_path, "a", **QUICK)
    for role in ("ir", "vis"):
        night.input.publish(f"{'x' * 254}/{role}.png", encoded(texture()))
    assert "the name is too long" in night.run().failures[0].error
    assert (night.run().stale, len(night.summary.failures)) == ({}, 1)


def test_links_that_run_in_circles_are_listed_and_passed_over(tmp_path):
    night, root = Night(tmp_path, "", **QUICK), tmp_path / "in"
    for own, other in ("ab", "ba"):
        write_pairs(root / own)
        (root / own / "next").symlink_to(root / other)
    (root / "knot").symlink_to(root / "knot")
    outcome = night.run()
    assert (outcome.fused, set(outcome.unpaired)) == (6, {"a/next", "b/next", "knot"})


def test_a_manifest_over_the_limit_is_refused_unread(night, tmp_path):
    manifest = Path(tmp_path / "pairs.csv")
    with manifest.open("wb") as file:
        file.truncate(2**30)
    assert_refused(command(night, f"--manifest={manifest}"), manifest, "over the limit")


def test_a_full_output_costs_no_image_when_the_format_changes(night, monkeypatch):
    images = night.output.list("fused")
    fill_disk(monkeypatch, lambda path: "fused" in path.parts)
    assert command(night, "--format=jpeg").returncode == 2
    assert night.output.list("fused") == images
