"""A small job needs no Ray, and is as safe without it."""

import time

import psutil
import pytest

from pipelines.cluster import no_progress
from pipelines.cluster.executors import open_cluster
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.processes import ProcessCluster
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.session import Resources
from pipelines.errors import LeaseError
from pipelines.output.runs.lease import Fence
from pipelines.storage import Store
from support.nights import Night, in_this_process
from tests.support import workers


@pytest.fixture
def chosen(monkeypatch, tmp_path):
    """Where no cluster is known, whatever other tests have started."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    return lambda seconds, **asked: type(
        open_cluster("auto", Resources(**asked), NodeCheck(), no_progress, seconds)
    )


def test_only_work_that_is_less_than_starting_ray_stays_in_local_processes(chosen):
    assert chosen([1] * 8) is ProcessCluster
    assert chosen([1] * 80) is chosen([1], gpus_per_worker=1) is RayCluster
    assert chosen([1], workers=500) is RayCluster


@pytest.mark.parametrize("known_by", ["address", "ray start", "ray.init"])
def test_a_cluster_that_is_given_or_running_gets_all_work(chosen, known_by, monkeypatch, tmp_path):
    if known_by == "address":
        monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    elif known_by == "ray start":
        Store.at(tmp_path).publish("ray/ray_current_cluster", b"127.0.0.1:6379")
    else:
        monkeypatch.setattr("ray.is_initialized", lambda: True)
    assert chosen([1]) is RayCluster


def test_an_item_that_crashes_or_never_ends_costs_no_other():
    items = ["before", "segfault", "hang", "after"]
    with ProcessCluster(Resources(workers=1, timeout_seconds=2)) as cluster:
        blocks = cluster.map(workers.misbehave, items, unit="", give_up=lambda _, why: str(why))
        [before], [crashed], [overdue], [after] = blocks
    assert (before, after) == ("BEFORE", "AFTER")
    assert "Segmentation fault" in crashed
    assert "stopped after 2 s" in overdue


def test_a_run_that_is_stopped_leaves_nothing_at_work():
    before = set(psutil.Process().children())
    with ProcessCluster(Resources(workers=2)) as cluster:
        blocks = cluster.map(workers.misbehave, ["hang", "a"], unit="")
        assert next(blocks) == ["A"]
        time.sleep(0.2)
    assert set(psutil.Process().children()) <= before


def test_a_run_that_has_lost_its_lease_starts_nothing(tmp_path):
    cluster = ProcessCluster(Resources(), Fence(Store.at(tmp_path), "token"))
    with cluster, pytest.raises(LeaseError):
        list(cluster.map(abs, [1], unit=""))


def test_local_processes_give_the_same_output(tmp_path):
    night = Night(tmp_path, method="average", metrics="en", tile=32)
    with in_this_process():
        assert night.run(executor="processes").fused == 3
    night.assert_like_a_fresh_run()
