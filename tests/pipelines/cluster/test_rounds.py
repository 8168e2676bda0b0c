"""How items are packed into blocks and rounds, without Ray."""

import os
import time
from contextlib import contextmanager
from functools import partial
from math import inf

import pytest

from pipelines.cluster import LocalCluster
from pipelines.cluster.isolation import Child
from pipelines.cluster.ray_data import block_seconds, pack
from pipelines.cluster.stage import Stage


def stage_of(items, seconds=0.1):
    stage = Stage(abs, "", seconds=lambda _: seconds)
    stage.add(items)
    return stage


def next_round(*stages, workers=2):
    return [block.items for block in pack(stages, workers, inf)]


def test_blocks_hold_every_item_in_order_and_shrink_toward_the_end():
    blocks = next_round(stage_of(range(1000)))
    assert [item for block in blocks for item in block] == list(range(1000))
    assert 35 < len(blocks[0]) < 45
    assert len(blocks[-2]) < 5


@pytest.mark.parametrize("workers", [2, 400, 2000])
def test_a_larger_cluster_finishes_40_blocks_a_second_at_most(workers):
    assert workers / block_seconds(workers, waiting_seconds=inf) <= 40


def test_a_round_is_bounded_and_a_later_stage_goes_first():
    scenes, tiles = stage_of(range(9), seconds=500), stage_of([], seconds=1)
    assert next_round(scenes, tiles) == [[0], [1]]
    tiles.add([10])
    assert next_round(scenes, tiles) == [[10], [2]]


def test_what_a_slow_block_leaves_goes_first_in_smaller_blocks():
    stage = stage_of(range(1000))
    items = stage.take(4)
    stage.put_back(items[2:])
    stage.correct_estimates(items[:2], seconds=1200)
    assert next_round(stage)[:2] == [[2, 3], [4, 5]]


def test_a_stage_whose_time_is_up_starts_nothing_and_what_it_began_is_finished():
    scenes, tiles, done = stage_of([1, 2]), stage_of([]), []
    for stage, results in LocalCluster().run(scenes, tiles):
        done += results
        if stage is scenes:
            tiles.add([10, 11])
            scenes.until = time.time()
    assert (done, scenes.total - scenes.done) == ([1, 10, 11], 1)


def test_progress_is_shown_for_one_stage_after_another():
    shown = []

    @contextmanager
    def progress(total, unit):
        counts = []
        yield counts.append
        shown.append((unit, total, sum(counts)))

    scenes, tiles, order = Stage(abs, "scenes"), Stage(abs, "tiles"), []
    scenes.add([1, 2])
    for stage, [result] in LocalCluster(progress).run(scenes, tiles, Stage(abs, "unused")):
        order.append(result)
        if stage is scenes:
            tiles.add([10 * result] * 2)
    assert order == [1, 10, 10, 2, 20, 20]
    assert shown == [("scenes", 2, 2), ("tiles", 4, 4)]


def test_a_child_sees_only_the_gpus_of_its_worker_whatever_was_inherited(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    child, question = Child(), partial(os.getenv, "CUDA_VISIBLE_DEVICES")
    for gpus in ("", "1"):
        child.use_gpus(gpus)
        assert child.ask(question, timeout=60) == gpus
