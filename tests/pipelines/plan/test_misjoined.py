"""What an earlier release joined wrongly is withdrawn or made again, and the rest is left."""

from contextlib import contextmanager
from datetime import datetime

import pytest

from pipelines import fuse_archive
from pipelines.archive import describing
from pipelines.archive.declared import pattern_times
from pipelines.archive.stacks import finding
from pipelines.archive.timelines import segments
from pipelines.plan import recipes
from pipelines.storage import Store
from support.images import encoded, read_rows, texture
from support.nights import in_this_process
from support.recorder import film


def run(folder, **options):
    with in_this_process():
        options |= {"method": "average", "metrics": "none", "register": "none"}
        return fuse_archive(folder / "in", folder / "out", **options)


@contextmanager
def as_before(module, name, then):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipes, "present_revision", lambda: 2)
        patch.setattr(module, name, then)
        yield


def test_the_results_of_two_merged_cameras_are_withdrawn(tmp_path):
    roles = ("visible", "infrared") * 2
    for channel, role in enumerate(roles):
        film(tmp_path / f"in/ch{channel}_2026122522000{channel // 2}.mp4", role, 0, 2, 5)
    patterns = [f"{role}=ch{channel}_{{time}}.mp4" for channel, role in enumerate(roles)]
    with as_before(pattern_times, "require_one_camera", lambda *_: None):
        merged = run(tmp_path, source=patterns).fused
    cameras = {"gate": {"source": patterns[:2]}, "yard": {"source": patterns[2:]}}
    summary = run(tmp_path, cameras=cameras)
    assert (merged, len(summary.withdrawn), summary.fused) == (2, 2, 2)
    assert run(tmp_path, cameras=cameras, prune=True).pruned == 2
    assert [row["camera"] for row in read_rows(tmp_path / "out")] == ["gate", "yard"]


def test_the_parts_of_a_bracket_give_way_to_the_whole(tmp_path):
    for frame in range(4):
        key = f"x_20261225_12000{frame // 2}_{frame}.png"
        Store.at(tmp_path / "in").publish(key, encoded(texture()))
    with as_before(finding, "joined_by_time", dict.values):
        assert run(tmp_path, task="multi-exposure").fused == 2
    summary = run(tmp_path, task="multi-exposure", prune=True)
    assert (summary.fused, summary.pruned) == (1, 1)
    assert [len(row["sources"]) for row in read_rows(tmp_path / "out")] == [4]


def test_a_stack_that_was_doubted_for_a_gap_in_its_times_is_cleared(tmp_path):
    for second in (0, 1, 2, 4):
        Store.at(tmp_path / "in").publish(f"x_20261225_12000{second}.png", encoded(texture()))
    with as_before(describing, "skips_a_number", lambda _: True):
        run(tmp_path, task="multi-focus")
    assert "incomplete" in read_rows(tmp_path / "out")[0]["doubts"]
    assert run(tmp_path, task="multi-focus").fused == 0
    assert "incomplete" not in read_rows(tmp_path / "out")[0]["doubts"]


def test_segments_of_the_hour_that_repeats_are_fused_again_with_their_own_partners(tmp_path):
    for role, second in (("infrared", 1), ("visible", 0)):
        for hour, named in ((0, second), (1, 1 - second)):
            created = datetime(2026, 10, 25, hour, 30, named)
            film(tmp_path / f"in/{role}/20261025_02300{named}.mp4", role, 0, 3, 5, created=created)
    with as_before(segments, "in_true_order", lambda sensors, _: sensors):
        run(tmp_path, clock_offset=0)
    assert run(tmp_path, clock_offset=0).fused == 2
    starts = [row["segment_starts"] for row in read_rows(tmp_path / "out")]
    assert starts == [[1, 3600], [-1]]
