"""Who gets which block, without Ray."""

import os
import pickle
from contextlib import contextmanager

import pytest

from pipelines.cluster import LocalCluster, dispatch
from pipelines.cluster.dispatch import Dispatcher, block_seconds
from pipelines.cluster.isolation import Child
from pipelines.cluster.shifts import Report
from pipelines.cluster.stage import Stage


class Floor:
    """A dispatcher with two workers' shifts, and what it has delivered."""

    def __init__(self, *stages):
        self.finished = []
        self.dispatcher = Dispatcher(stages, self.finished.append)
        self.dispatcher.open_shifts(workers=2, most=2)

    def ask(self, shift, order=None, done=None, **rest):
        """As a shift that has done the first items of an order, by giving them back."""
        report = Report(shift, order and order.block, order and order.items[:done], **rest)
        return self.dispatcher.answer([("call", report)], workers=2).get("call", "wait")

    @property
    def outcomes(self):
        return [outcome for block in self.finished for _, outcome in block.outcomes]


def stage_of(items, seconds=0.1):
    stage = Stage(abs, "", seconds=lambda _: seconds)
    stage.add(items)
    return stage


def items_of(order):
    return list(map(pickle.loads, order.items))


def test_blocks_hold_every_item_and_shrink_toward_the_end():
    floor = Floor(stage_of(range(1000)))
    order = floor.ask(0)
    while order != "wait":
        order = floor.ask(0, order)
    assert floor.outcomes == list(range(1000))
    assert 35 < len(floor.finished[0].outcomes) < 45
    assert len(floor.finished[-2].outcomes) < 5


@pytest.mark.parametrize("workers", [2, 400, 1600, 4000])
def test_a_larger_cluster_asks_the_driver_for_200_blocks_a_second_at_most(workers):
    assert workers / block_seconds(workers, waiting_seconds=1e9) <= 200


def test_a_later_stage_goes_first_and_wakes_a_shift_that_waits():
    scenes, tiles = stage_of([1, 2, 3], seconds=60), stage_of([], seconds=60)
    floor = Floor(scenes, tiles)
    first, second = floor.ask(0), floor.ask(1)
    tiles.add([10])
    assert items_of(first := floor.ask(0, first)) == [10]
    assert items_of(floor.ask(0, first)) == [3]
    assert floor.ask(1, second) == "wait"
    tiles.add([20])
    assert items_of(floor.dispatcher.answer([], workers=2)["call"]) == [20]


def test_a_shift_that_ends_is_replaced_only_while_work_waits(monkeypatch):
    monkeypatch.setattr(dispatch, "_LINGER_SECONDS", 0)
    floor = Floor(stage_of([1, 2, 3], seconds=60))
    assert floor.ask(0, floor.ask(0), wants_more=False) is None
    floor.dispatcher.open_shifts(workers=2, most=2)
    assert floor.dispatcher.opened == 3
    assert floor.ask(2, floor.ask(2, floor.ask(2))) is None
    floor.dispatcher.open_shifts(workers=2, most=200)
    assert (floor.dispatcher.opened, floor.outcomes) == (3, [1, 2, 3])


def test_a_report_that_arrives_twice_counts_once_and_loses_no_block():
    floor = Floor(stage_of([1, 2], seconds=60))
    first = floor.ask(0)
    for _ in range(5):
        second = floor.ask(0, first)
    assert floor.ask(0, second) == "wait"
    assert floor.outcomes == [1, 2]


def test_what_a_slow_block_hands_back_is_cut_to_the_size_that_it_managed():
    floor = Floor(stage_of(range(5), seconds=0))
    assert items_of(order := floor.ask(0, floor.ask(0), done=2)) == [2, 3]
    assert items_of(floor.ask(0, order)) == [4]


def test_a_block_that_keeps_killing_workers_is_split_until_one_item_is_to_blame():
    floor = Floor(stage_of([1, 2], seconds=0))
    orders = [floor.ask(0) for _ in range(7)]
    assert list(map(items_of, orders)) == [[1, 2]] * 3 + [[1]] * 3 + [[2]]
    assert "each Ray worker that took it died" in str(*floor.outcomes)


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


def test_a_child_sees_only_the_gpus_of_its_shift_whatever_was_inherited(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    child, question = Child(), (pickle.dumps(os.getenv), pickle.dumps("CUDA_VISIBLE_DEVICES"))
    for gpus in ("", "1"):
        child.use_gpus(gpus)
        assert pickle.loads(child.call(*question, timeout=60)) == gpus
