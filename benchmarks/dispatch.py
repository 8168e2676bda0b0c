"""How many cores one driver can feed: `python -m benchmarks.dispatch [SLOTS]`.

A local Ray is given more logical CPUs than the machine has cores, and work that sleeps.
"""

import json
import math
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

import psutil

from benchmarks.common import Targets
from benchmarks.many_scenes import make_archive
from pipelines.cluster import Cluster
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster, block_seconds, pack
from pipelines.cluster.session import Resources, ray_session
from pipelines.cluster.stage import Finished, Stage, a_block
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.fusing import plan_fusing
from pipelines.fuse.job import make_plan
from pipelines.fuse.stages import fuse_scenes
from pipelines.output.output import Output
from pipelines.output.writing import writing
from pipelines.storage import Store

_SCENE_SECONDS = 0.34  # As in `archive_speed`.
_SLEEP_SECONDS = 30
_BLOCKS_FOR_EACH_SLOT = 25
_SCENES = 500
_CORES = 2000


def sleep_through(items: Sequence[float], *, is_packed: bool) -> float:
    """The seconds from the call to the last result. Unless packed, each item is a block."""
    started, done = time.perf_counter(), 0
    with RayCluster(Resources(), NodeCheck()) as cluster:
        estimate = float if is_packed else a_block
        for results in cluster.map(time.sleep, items, unit="", seconds=estimate):
            assert is_packed or len(results) == 1
            done, seconds = done + len(results), time.perf_counter() - started
    assert done == len(items)
    return seconds


def family(title: str) -> list[psutil.Process]:
    """Ray's processes of which the command line has these words."""
    children = psutil.Process().children(recursive=True)
    living = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in living if title in " ".join(child.cmdline())]


def seconds_for_each_block(blocks: int) -> float:
    """The processor time of the driver, and of the actor beside it that counts attempts."""
    [actor] = family("ray::Attempts")
    before = time.process_time() + sum(actor.cpu_times()[:2])
    sleep_through([0] * blocks, is_packed=False)
    return (time.process_time() + sum(actor.cpu_times()[:2]) - before) / blocks


class Timed(Cluster):
    """Packs and pickles as for Ray, and notes the time that would be the workers'."""

    workers_seconds = 0.0

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        for stage, items in pack(stages, 1, math.inf):
            rows, started = list(map(pickle.dumps, items)), time.process_time()
            outcomes = [pickle.dumps(stage.work(pickle.loads(row))) for row in rows]
            self.workers_seconds += time.process_time() - started
            yield Finished(stage, list(zip(items, map(pickle.loads, outcomes), strict=True)))


def seconds_for_each_scene() -> float:
    """The driver's time to send a real scene, and to take and record its row."""
    with tempfile.TemporaryDirectory() as folder:
        make_archive(Store.at(f"{folder}/in"), _SCENES)
        flags = {"input": f"{folder}/in", "output": f"{folder}/out", "method": "average"}
        output = Output(FuseConfig.load(None, flags))
        plan, cluster = make_plan(plan_fusing, output), Timed()
        with output.lease() as lease, writing(output, lease) as run:
            started = time.process_time()
            for rows in fuse_scenes(plan, output, cluster):
                run.record(rows)
            seconds = time.process_time() - started - cluster.workers_seconds
    assert output.summary.fused == _SCENES
    return seconds / _SCENES


def main(slots: int = 32) -> None:
    targets = Targets()
    os.environ |= {"RAY_ADDRESS": "local", "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": slots})}
    scenes = [_SCENE_SECONDS] * round(slots * _SLEEP_SECONDS / _SCENE_SECONDS)
    with ray_session():
        while len(family("import _serve")) < slots:  # Workers start slowly on few cores.
            sleep_through([1] * 8 * slots, is_packed=False)
        busy = sum(scenes) / slots / sleep_through(scenes, is_packed=True)
        driver = seconds_for_each_block(slots * _BLOCKS_FOR_EACH_SLOT)
    scene, block = seconds_for_each_scene(), block_seconds(_CORES, waiting_seconds=math.inf)

    print(f"a block costs the driver {1e3 * driver:.2f} ms, and holds {block:g} s of work")
    print(f"a scene costs the driver {1e3 * scene:.3f} ms more")
    targets.at_least(f"share of the time that {slots} slots are busy", busy, 0.9)
    whole = block / (driver + scene * block / _SCENE_SECONDS)
    targets.at_least(
        f"cores that one driver feeds with scenes of {_SCENE_SECONDS} s", whole, _CORES
    )
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
