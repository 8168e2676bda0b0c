"""Work on Ray that crashes, needs GPUs, or meets a node that is not fit for it."""

import time

import psutil
import pytest

from pipelines import ClusterError
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.relay import Line
from pipelines.cluster.session import Resources
from pipelines.cluster.stage import Stage
from pipelines.storage import Store
from support.images import write_pairs
from support.servers import wait_until
from tests.support import workers  # By the name that workers can import.

pytestmark = pytest.mark.usefixtures("connected")


def run_fragile(items, resources=Resources(), check=None):  # noqa: B008
    with RayCluster(resources, check or NodeCheck()) as cluster:
        blocks = cluster.map(
            workers.misbehave, items, unit="", give_up=lambda _, why: str(why), seconds=lambda _: 0
        )
        return [result for block in blocks for result in block]


def test_an_item_that_crashes_its_process_costs_no_other():
    before, crashed, after = run_fragile(["before", "segfault", "after"])
    assert (before, after) == ("BEFORE", "AFTER")
    assert "Segmentation fault" in crashed


def test_workers_get_the_gpus_that_they_ask_for():
    asking = Resources(workers=1, gpus_per_worker=1, gpu_checks=())
    assert run_fragile(["gpus"], asking) in (["0"], ["1"])


def test_a_node_with_other_code_or_without_the_files_is_refused(tmp_path):
    with pytest.raises(ClusterError, match=r"the driver has 0\.0\.1"):
        run_fragile(["a"], check=NodeCheck(version="0.0.1"))
    with pytest.raises(ClusterError, match=f"cannot see {tmp_path}/marker"):
        run_fragile(["a"], check=NodeCheck(((Store.at(tmp_path), "marker"),)))


def test_one_file_of_each_store_shows_that_a_node_sees_it(tmp_path):
    store = write_pairs(tmp_path)
    assert NodeCheck(((store, "deleted"), (store, "ir/a.png"))).problem() is None


def test_a_run_that_is_under_way_makes_do_with_fewer_workers():
    with RayCluster(Resources(workers=9, wait_seconds=0), NodeCheck()) as cluster:
        cluster._is_under_way = True
        assert list(cluster.map(workers.misbehave, ["a"], unit="")) == [["A"]]


def test_work_that_results_bring_joins_the_same_execution():
    first, second = Stage(workers.misbehave, ""), Stage(workers.misbehave, "")
    first.add("abc")
    with RayCluster(Resources(workers=1), NodeCheck()) as cluster:
        done = []
        for stage, results in cluster.run(first, second):
            done += results
            if stage is first:
                second.add(f"{result}x" for result in results)
    assert sorted(done) == ["A", "AX", "B", "BX", "C", "CX"]


def test_a_run_outlives_its_relay():
    import ray

    with RayCluster(Resources(), NodeCheck()) as cluster:
        blocks = cluster.map(workers.misbehave, ["nap"] * 40, unit="")
        done = next(blocks)
        ray.kill(Line().relay, no_restart=False)
        assert done + [result for block in blocks for result in block] == ["NAP"] * 40


def test_a_run_that_is_stopped_leaves_nothing_at_work(monkeypatch):
    monkeypatch.setattr("ray.cancel", lambda *_, **__: None)  # As when Ray's request gets lost.
    with RayCluster(Resources(workers=1), NodeCheck()) as cluster:
        [child] = next(cluster.map(workers.misbehave, ["pid", "hang"], unit=""))
        time.sleep(1)  # The same child takes the second item.
    wait_until(lambda: not psutil.pid_exists(child), seconds=60)
