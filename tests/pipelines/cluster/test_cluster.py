"""Work on Ray that crashes, needs GPUs, or meets a node that is not fit for it."""

import time

import psutil
import pytest
import ray
from ray.data._internal.stats import get_or_create_stats_actor

from pipelines import ClusterError
from pipelines.cluster.blocks import attempts_actor
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster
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


def test_spare_gpus_work_beside_the_other_cores_and_keep_their_process(monkeypatch):
    [head] = [node for node in ray.nodes() if node["Alive"]]
    head["Resources"] |= {"GPU": 0.25, "accelerator_type:T4": 1}  # Room for one of two workers.
    monkeypatch.setattr(ray, "nodes", lambda: [head])
    with RayCluster(Resources(prefers_gpu=True, gpu_checks=()), NodeCheck()) as cluster:
        places = [
            place for block in cluster.map(workers.place, range(9), unit="") for place in block
        ]
    on_gpu = [process for gpus, process in places if gpus]
    assert 0 < len(on_gpu) < len(places) == 9
    assert len(set(on_gpu)) < len(on_gpu)


def test_ray_datas_own_progress_counts_the_items():
    with RayCluster(Resources(), NodeCheck()) as cluster:
        list(cluster.map(abs, range(50), unit="numbers", seconds=lambda _: 0.1))

    def counts():  # The dashboard reads them here too.
        datasets = ray.get(get_or_create_stats_actor().get_datasets.remote())
        return [each["total_rows"] for name, each in datasets.items() if "numbers" in name]

    wait_until(lambda: counts() == [50], seconds=20)


@pytest.mark.parametrize(("seconds", "cpus"), [(40, 2), (300, 5)])
def test_an_autoscaler_is_asked_for_what_the_work_needs(monkeypatch, seconds, cpus):
    """Neither Ray's queue nor Ray Data's own requests go beyond the size of the pool."""
    sizes, pool = [], ray.data.TaskPoolStrategy
    monkeypatch.setattr(ray.data, "TaskPoolStrategy", lambda size: sizes.append(size) or pool(size))
    monkeypatch.setattr(Resources, "capacity", lambda _: 2)
    with RayCluster(Resources(), NodeCheck()) as cluster:
        list(cluster.map(abs, range(20), unit="", seconds=lambda _: seconds / 20))
    assert max(sizes) == cpus


def test_a_run_that_is_under_way_makes_do_with_fewer_workers(monkeypatch):
    with RayCluster(Resources(workers=2, wait_seconds=0), NodeCheck()) as cluster:
        assert list(cluster.map(workers.misbehave, ["a"], unit="")) == [["A"]]
        monkeypatch.setattr(Resources, "capacity", lambda _: 1)
        assert list(cluster.map(workers.misbehave, ["b"], unit="")) == [["B"]]


def test_no_item_is_started_after_its_stages_time():
    with RayCluster(Resources(workers=1), NodeCheck()) as cluster:
        list(cluster.map(abs, [0], unit=""))  # The worker is warm.
        stage = Stage(workers.misbehave, "", seconds=lambda _: 0.05, until=time.time() + 5)
        stage.add(["nap"] * 2000)
        done = [result for _, results in cluster.run(stage) for result in results]
    assert 0 < len(done) == stage.done <= 101


def test_work_that_results_bring_is_done_in_the_same_run():
    first, second = Stage(workers.misbehave, ""), Stage(workers.misbehave, "")
    first.add("abc")
    with RayCluster(Resources(workers=1), NodeCheck()) as cluster:
        done = []
        for stage, results in cluster.run(first, second):
            done += results
            if stage is first:
                second.add(f"{result}x" for result in results)
    assert sorted(done) == ["A", "AX", "B", "BX", "C", "CX"]


def test_a_run_outlives_the_count_of_its_attempts():
    with RayCluster(Resources(), NodeCheck()) as cluster:
        blocks = cluster.map(workers.misbehave, ["nap"] * 10, unit="")
        done = next(blocks)
        ray.kill(attempts_actor(), no_restart=False)
        assert done + [result for block in blocks for result in block] == ["NAP"] * 10


def test_a_run_that_is_stopped_leaves_nothing_at_work(monkeypatch):
    monkeypatch.setattr("ray.cancel", lambda *_, **__: None)  # As when Ray's request gets lost.
    with RayCluster(Resources(workers=1), NodeCheck()) as cluster:
        [child] = next(cluster.map(workers.misbehave, ["pid", "hang"], unit=""))
        time.sleep(1)  # The same child takes the second item.
    wait_until(lambda: not psutil.pid_exists(child), seconds=60)
