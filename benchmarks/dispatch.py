"""How many cores one driver can feed: `python -m benchmarks.dispatch [SLOTS]`.

A local Ray is given more logical CPUs than the machine has cores, and work that sleeps.
"""

import json
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from unittest.mock import patch

import psutil

from benchmarks.common import Targets
from benchmarks.many_scenes import make_archive
from pipelines import fuse_archive
from pipelines.cluster.dispatch import Dispatcher, block_seconds
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.session import Resources, ray_session
from pipelines.cluster.shifts import Report
from pipelines.cluster.stage import Finished, Stage
from pipelines.storage import Store

_SCENE_SECONDS = 0.34  # As in `archive_speed`.
_SLEEP_SECONDS = 30
_BLOCKS = 5000
_SCENES = 500
_CORES = 4000


def sleep_through(items: Sequence[float], *, is_packed: bool) -> float:
    """The seconds from the call to the last result. Unless packed, each item is a block."""
    started, done = time.perf_counter(), 0
    with RayCluster(Resources(), NodeCheck()) as cluster:
        estimate = float if is_packed else lambda _: 60
        for results in cluster.map(time.sleep, items, unit="", seconds=estimate):
            done, seconds = done + len(results), time.perf_counter() - started
    assert done == len(items)
    return seconds


def family(title: str) -> list[psutil.Process]:
    """Ray's processes of which the command line has these words."""
    children = psutil.Process().children(recursive=True)
    living = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in living if title in " ".join(child.cmdline())]


def seconds_for_each_block() -> tuple[float, float]:
    """The processor time of the driver, and of the relay beside it."""
    [relay] = family("ray::Relay")
    before = time.process_time(), sum(relay.cpu_times()[:2])
    sleep_through([0] * _BLOCKS, is_packed=False)
    driver, relayed = time.process_time() - before[0], sum(relay.cpu_times()[:2]) - before[1]
    return driver / _BLOCKS, relayed / _BLOCKS


def seconds_for_each_scene() -> float:
    """The driver's time to send a real scene, and to take and count its row. Fusing is left out."""
    spent = []

    def inline(_: RayCluster, stages: Sequence[Stage]) -> Iterator[Finished]:
        finished: list[Finished] = []
        dispatcher, report = Dispatcher(stages, finished.append), Report(0)
        dispatcher.open_shifts(workers=1, most=1)
        started = time.process_time()
        while order := dispatcher.answer([("", report)], workers=1).get(""):
            spent.append(time.process_time() - started)
            work = stages[order.stage].work
            outcomes = tuple(pickle.dumps(work(pickle.loads(item))) for item in order.items)
            report, started = Report(0, order.block, outcomes), time.process_time()
        yield from finished
        spent.append(time.process_time() - started)

    with tempfile.TemporaryDirectory() as folder, patch.object(RayCluster, "_blocks", inline):
        make_archive(Store.at(f"{folder}/in"), _SCENES)
        assert fuse_archive(f"{folder}/in", f"{folder}/out", method="average").fused == _SCENES
    return sum(spent) / _SCENES


def main(slots: int = 32) -> None:
    targets = Targets()
    os.environ |= {"RAY_ADDRESS": "local", "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": slots})}
    scenes = [_SCENE_SECONDS] * round(slots * _SLEEP_SECONDS / _SCENE_SECONDS)
    with ray_session():
        while len(family("import _serve")) < slots:  # Workers start slowly on few cores.
            sleep_through([1] * 8 * slots, is_packed=False)
        busy = sum(scenes) / slots / sleep_through(scenes, is_packed=True)
        driver, relay = seconds_for_each_block()
    scene, block = seconds_for_each_scene(), block_seconds(_CORES, waiting_seconds=1e9)

    print(f"a block costs the driver {1e3 * driver:.2f} ms, and its relay {1e3 * relay:.2f} ms")
    print(f"a scene costs the driver {1e3 * scene:.3f} ms more; a block is {block:g} s of work")
    targets.at_least(f"share of the time that {slots} slots are busy", busy, 0.9)
    targets.at_least("cores that one driver feeds, by blocks", block / (driver + relay), _CORES)
    whole = block / (driver + relay + scene * block / _SCENE_SECONDS)
    print(f"with scenes of {_SCENE_SECONDS} s, their own cost makes that {whole:,.0f} cores")
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
