"""A run replaces and deletes only what is its own, and a result outlives its sources."""

import shutil

import pytest

from pipelines import fuse_archive
from pipelines.fuse.worker import SceneWorker
from pipelines.output.ledger.claims import publish_claims
from support.commands import assert_refused, nightfuse
from support.images import defocused, encoded, texture, write_pairs
from support.nights import Night
from support.products import landsat
from support.recorder import Sensor

pytestmark = pytest.mark.usefixtures("without_ray")
QUICK = {"method": "average", "metrics": "none"}


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path, **QUICK)
    night.run()
    return night


def test_a_second_input_is_refused_with_both_names(night, tmp_path):
    other, before = write_pairs(tmp_path / "other", "ax"), night.output.list()
    result = nightfuse("fuse", other.url, night.output.url, "--method=average", "--prune")
    assert_refused(result, night.input.url, other.url, "--adopt")
    assert night.output.list() == before


def test_an_archive_that_moved_with_its_times_is_not_fused_again(night, tmp_path):
    moved = shutil.move(night.input.url, tmp_path / "moved")
    assert fuse_archive(moved, night.output.url, **QUICK).current == 3


def test_an_adopted_copy_is_fused_only_where_it_differs(night, tmp_path):
    copy, images = write_pairs(tmp_path / "copy"), night.output.list("fused")
    copy.publish("ir/c.png", encoded(texture(seed=9)))
    adopted = fuse_archive(copy.url, night.output.url, adopt=True, **QUICK)
    assert (adopted.current, adopted.fused) == (2, 1)
    assert night.output.list("fused")["fused/average/a.png"] == images["fused/average/a.png"]
    assert fuse_archive(copy.url, night.output.url, **QUICK).stale == {}


def test_a_users_file_in_a_results_place_is_not_replaced(night):
    write_pairs(night.input.url, "d")
    night.output.publish("fused/average/d.png", b"mine")
    [failure] = night.run().failures
    assert "fused/average/d.png is a file that no row records" in failure.error
    night.input.delete_all(["ir/d.png", "vis/d.png"])
    night.run(prune=True)
    assert night.output.read("fused/average/d.png") == b"mine"


@pytest.mark.parametrize(
    "key",
    [
        "fused/average/a.jpg",
        "fused/average/a.tif",
        "staging/notes/a.txt",
        "history/2026/000001.parquet",
        "cameras/gate.txt",
        "runs/notes.json",
    ],
)
def test_a_users_file_beside_ours_stays(night, key):
    night.output.publish(key, b"mine")
    night.run(force=True)
    night.input.delete_all(["ir/a.png", "vis/a.png"])
    assert night.run(prune=True).pruned == 1
    assert night.output.read(key) == b"mine"


def test_an_image_that_a_killed_run_left_without_its_row_is_ours(night, monkeypatch):
    def publish_and_die(*arguments):
        publish(*arguments)
        raise KeyboardInterrupt

    write_pairs(night.input.url, "d")
    publish = SceneWorker._publish
    with monkeypatch.context() as patch:
        patch.setattr(SceneWorker, "_publish", publish_and_die)
        with pytest.raises(KeyboardInterrupt):
            night.run()
    night.input.publish("ir/d.png", encoded(texture(seed=9)))
    assert (night.run().fused, night.summary.failures) == (1, [])


def test_a_stack_that_retention_has_thinned_keeps_its_result(tmp_path):
    night = Night(tmp_path, "", task="multi-focus", **QUICK)
    for number, frame in enumerate(defocused(texture(), 5), 1):
        night.input.publish(f"chip/f{number}.png", encoded(frame))
    night.run()
    before = night.rows(), night.output.list("fused")
    night.input.delete_all([f"chip/f{number}.png" for number in (1, 2, 3)])
    assert len(night.run().kept) == 1
    assert (night.rows(), night.output.list("fused")) == before
    assert night.run(force=True).fused == 1


def test_a_result_outlives_a_file_that_its_manifest_still_names(tmp_path):
    manifest = tmp_path / "pairs.csv"
    manifest.write_text("scene,infrared,visible\na,ir/a.png,vis/a.png\nb,ir/b.png,vis/b.png\n")
    night = Night(tmp_path, "ab", manifest=str(manifest), **QUICK)
    night.run()
    rows = night.rows()
    night.input.delete("ir/a.png")
    assert (night.run().status, night.rows()) == ("ok", rows)
    assert night.run(prune=True).pruned == 1
    assert (night.run().status, night.rows()) == ("ok", rows[1:])


def test_a_thinned_stack_keeps_its_result_when_its_archive_is_copied(tmp_path):
    night = Night(tmp_path, "", task="multi-focus", **QUICK)
    for number, frame in enumerate(defocused(texture(), 4), 1):
        night.input.publish(f"chip/f{number}.png", encoded(frame))
    night.run()
    night.input.delete("chip/f1.png")
    images = night.output.list("fused")
    copy = shutil.copytree(night.input.url, tmp_path / "copy", copy_function=shutil.copy)
    for adopt in (True, False):
        outcome = fuse_archive(copy, night.output.url, adopt=adopt, **night.options)
        assert (outcome.current, night.output.list("fused")) == (1, images)


def test_one_scenes_failure_lays_no_claim_to_files_beside_the_others(tmp_path):
    night = Night(tmp_path, **QUICK)
    night.output.publish("fused/average/a.png", b"in the way")
    assert len(night.run().failures) == 1
    night.output.publish("fused/average/b.jpg", b"mine")
    night.run(prune=True)
    assert night.output.read("fused/average/b.jpg") == b"mine"


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_failure_of_the_first_release_owns_only_an_image_that_the_history_shows(
    night, monkeypatch, is_ours
):
    def forgetting(*arguments):
        return failed_row(*arguments) | {"kept_output": None}

    good, failed_row = night.input.read("ir/a.png"), SceneWorker.failed_row
    night.input.publish("ir/a.png", b"damaged")
    with monkeypatch.context() as patch:
        patch.setattr(SceneWorker, "failed_row", forgetting)
        night.run()
    if not is_ours:
        night.output.publish("fused/average/a.png", b"mine")
    night.input.publish("ir/a.png", good)
    night.run(format="jpeg")
    assert ("fused/average/a.png" in night.output.list()) != is_ours


def test_retention_of_segments_spoils_no_clip_and_invents_none(tmp_path):
    def record(start):
        return [sensor.record(tmp_path / "in", start, 4, 2) for sensor in sensors]

    names = (("infrared", "thermal"), ("visible", "visible"))
    sensors = [Sensor(role, f"gate_{word}_%Y%m%d%H%M%S.mp4", 2) for role, word in names]
    night = Night(tmp_path, "", **QUICK)
    thermal, seen = record(0)
    night.run()
    _, later_seen = record(8)
    night.run()
    images = night.output.list("fused")
    thermal[1].unlink()
    night.run()
    assert night.output.list("fused") == images
    for file in (*seen, later_seen[0]):
        file.unlink()
    for prune in (False, True, False):
        assert (night.run(prune=prune).scenes, night.summary.fused) == (1, 0)


def test_a_product_that_has_lost_its_metadata_keeps_its_result(tmp_path):
    night = Night(tmp_path, "", task="pansharpen", method="brovey", metrics="none")
    product = landsat(tmp_path / "in")
    night.run()
    next(product.glob("*MTL.txt")).unlink()
    assert (night.run().fused, len(night.summary.kept)) == (0, 1)


@pytest.mark.parametrize("has_other_work", [False, True])
def test_a_killed_runs_image_stays_ours_when_the_table_is_lost(tmp_path, has_other_work):
    night = Night(tmp_path, "a", method="average", metrics="en")
    night.run()
    night.output.publish("fused/average/z.png", encoded(texture()))
    publish_claims(night.output, night.summary.run, [("z", "average")], [])
    if has_other_work:
        write_pairs(night.input.url, "ab")
    assert night.run().warnings == []
    night.output.delete("metrics.parquet")
    assert night.run(prune=True).warnings == []
    assert "fused/average/z.png" not in night.output.list()
