"""An output does not silt up, and nothing is deleted that was not asked for."""

import shutil
from pathlib import Path

import pytest

from pipelines import score_archive
from pipelines.output import writing
from pipelines.output.ledger import ledger
from support.commands import assert_refused, nightfuse
from support.nights import Night

pytestmark = pytest.mark.usefixtures("without_ray")


@pytest.fixture
def night(place):
    night = Night(place, method="average", metrics="en")
    night.run()
    return night


def results(night):
    return [row["scene"] for row in night.rows()], sorted(night.output.list("fused"))


def test_results_without_sources_are_reported_and_deleted_only_on_request(night):
    before = results(night)
    night.input.delete("vis/b.png")
    command = ["fuse", night.input.url, night.output.url, "--method=average", "--metrics=en"]
    assert "b [average]" in nightfuse(*command).stdout
    assert night.records()[-1]["orphans"] == [{"scene": "b", "label": "average"}]
    for narrowing in ("--dry-run", "--limit=9", "--only=a"):
        nightfuse(*command, "--prune", narrowing)
        assert results(night) == before

    night.output.publish("fused/average/mine.txt", b"notes")
    assert night.run(prune=True).pruned == 1
    scenes, files = results(night)
    assert (scenes, [Path(key).name for key in files]) == (
        ["a", "c"],
        ["a.png", "c.png", "mine.txt"],
    )


def test_an_empty_input_deletes_nothing_and_its_run_is_recorded(night):
    before = results(night)
    night.input.delete_all(night.input.list())
    assert_refused(nightfuse("fuse", night.input.url, night.output.url, "--prune"), "no files")
    assert results(night) == before
    assert night.records()[-1]["status"] == "failed"
    assert "holds no files" in night.records()[-1]["error"]


def test_a_linked_folder_that_is_not_mounted_has_lost_nothing(tmp_path):
    night = Night(tmp_path, method="average", metrics="en")
    shutil.move(tmp_path / "in", tmp_path / "disk")
    shutil.copytree(tmp_path / "disk", tmp_path / "in/near")
    (tmp_path / "in/far").symlink_to(tmp_path / "disk")
    assert night.run().fused == 6
    shutil.rmtree(tmp_path / "disk")
    assert (night.run(prune=True).pruned, len(night.rows())) == (0, 6)


def test_what_dead_runs_left_is_removed(night):
    night.output.publish(f"staging/{'0' * 16}-{'1' * 20}-{'2' * 20}/64-0-0", b"a tile")
    night.output.publish(f"fused/average/.{'0' * 16}.partial", b"half")
    assert night.run().current == 3
    night.assert_like_a_fresh_run()


def test_users_own_files_in_the_output_are_no_leftovers(night):
    own = ["staging/ir/1.png", f"other-job/.{'0' * 16}.partial"]
    for key in own:
        night.output.publish(key, b"mine")
    night.run(force=True, prune=True)
    assert set(own) <= night.output.list().keys()
    assert_refused(
        nightfuse("fuse", night.output.locate("staging"), night.output.url), "written to"
    )


def test_pruning_never_deletes_another_tools_image(night):
    night.output.publish("fused/theirs/b.png", night.output.read("fused/average/b.png"))
    score_archive(night.input.url, night.output.locate("fused/theirs"), night.output.url)
    night.input.delete("ir/b.png")
    assert night.run(prune=True).pruned == 2
    assert "fused/theirs/b.png" in night.output.list()


def test_history_is_compacted_and_still_rebuilds_the_table(night, monkeypatch):
    monkeypatch.setattr(ledger, "_RUNS_KEPT", 2)
    monkeypatch.setattr(writing, "_RECORD_EVERY_SECONDS", 0)
    for _ in range(7):
        night.run(force=True, only="[ab]")
        assert len(night.output.list("history")) <= 4
    rows = night.rows()
    night.output.delete("metrics.parquet")
    assert (night.redone(), night.rows()) == ([], rows)
