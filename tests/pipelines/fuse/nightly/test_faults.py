"""On two Ray nodes and S3: after a fault and one rerun, the output is an undisturbed run's."""

import resource
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from pipelines import StorageError
from pipelines.cluster import ray_data
from support.gateway import CUT_REPLY, HANG_UP, LOSE_REPLY
from support.images import encoded, texture, write_pairs
from support.servers import wait_until


def once(command, fragment, action):
    """A fault that strikes at the first request of a kind."""
    unspent = threading.Lock()

    def fault_for(request):
        if request.is_for(command, fragment) and unspent.acquire(blocking=False):
            return action(request)
        return None

    fault_for.has_struck = unspent.locked
    return fault_for


def always(command, fragment, action):
    return lambda request: action(request) if request.is_for(command, fragment) else None


def kill_ray_worker(request):
    """The sender may ask once more as an orphan, whose new parent must be left alone."""
    if (parent := request.sender().parent()).cmdline()[0].startswith("ray::"):
        parent.kill()
    return HANG_UP


def kill_sender(request):
    request.sender().kill()
    return HANG_UP


def errors(summary):
    return {failure.scene: failure.error for failure in summary.failures}


@pytest.fixture
def a_block_for_each_scene(monkeypatch):
    monkeypatch.setattr(ray_data, "block_seconds", lambda *_: 0)


def test_a_worker_is_killed(night, troubled):
    with troubled(fault := once("PUT", "/b.png", kill_ray_worker)):
        assert night.run().fused == 3
    assert fault.has_struck()
    night.assert_like_a_fresh_run()


@pytest.mark.usefixtures("a_block_for_each_scene")
def test_a_node_is_killed_and_another_joins_midway(night, second_node, troubled):
    """The head's two workers are held until a second node has taken the third scene, twice."""
    arrived, killed, joined = threading.Event(), threading.Event(), threading.Event()

    def hold(request):
        if not second_node.runs(request.sender()):
            joined.wait(120)
        elif killed.is_set():
            joined.set()
        else:
            arrived.set()
            killed.wait(120)
            return HANG_UP
        return None

    with troubled(always("GET", "/in/ir/", hold)), ThreadPoolExecutor() as pool:
        run = pool.submit(night.run, storage={"input": {"config_kwargs": {"read_timeout": 600}}})
        assert arrived.wait(120)
        second_node.kill()
        killed.set()
        second_node.start()
        assert joined.wait(120)
        assert run.result().fused == 3
    night.assert_like_a_fresh_run()


def test_the_driver_is_killed_between_publishing_and_recording(night, troubled):
    with troubled(once("PUT", "/history/", kill_sender)), night.driver() as driver:
        assert driver.wait(120) == -signal.SIGKILL
    assert night.output.list("fused")
    assert night.run().fused == 3
    assert [record["status"] for record in night.records()] == ["interrupted", "ok"]
    night.assert_like_a_fresh_run()


def test_the_driver_is_killed_during_a_change_of_settings(night, troubled):
    night.run()
    before, fault = night.output.list("fused"), once("PUT", "/history/", kill_sender)
    with troubled(fault), night.driver("--range=infrared=0:99") as run:
        assert run.wait(120) == -signal.SIGKILL
    assert night.output.list("fused") != before
    assert set(night.run().stale) == {"output changed"}
    night.assert_like_a_fresh_run()


def test_sigterm_keeps_the_finished_work(night, troubled):
    write_pairs(night.input.url, [f"more{n:02}" for n in range(20)])
    released = threading.Event()
    hold = always("GET", "/ir/a.png", lambda _: released.wait(120) and HANG_UP)
    with troubled(hold), night.driver() as driver:
        wait_until(lambda: night.output.list("history"))
        driver.terminate()
        assert driver.wait(120) == 128 + signal.SIGTERM
        released.set()
        assert "Traceback" not in driver.stderr.read()
    [record], kept = night.records(), len(night.rows())
    assert (record["status"], record["fused"]) == ("interrupted", kept)
    assert "lease.json" not in night.output.list()
    assert 0 < night.run().current == kept < 23
    night.assert_like_a_fresh_run()


def test_every_kind_of_request_fails_at_first(night, troubled):
    faults, seen = [500, 503, HANG_UP, LOSE_REPLY, CUT_REPLY], Counter()

    def first_tries_fail(request):
        seen[request.command, request.path] += 1
        is_first = seen[request.command, request.path] == 1
        return faults[len(seen) % len(faults)] if is_first else None

    with troubled(first_tries_fail):
        assert (night.run().fused, night.summary.failures) == (3, [])
    night.assert_like_a_fresh_run()


def test_the_store_keeps_failing_for_some_scenes(night, troubled):
    write_pairs(night.input.url, "def")
    released = threading.Event()
    faults = {
        ("GET", "/ir/a.png"): lambda: 500,
        ("GET", "/vis/b.png"): lambda: CUT_REPLY,
        ("GET", "/ir/c.png"): lambda: released.wait(120) and HANG_UP,
        ("PUT", "/d.png"): lambda: 503,
        ("PUT", "/e.png"): lambda: 507,  # Its disk is full.
    }

    def fault_for(request):
        return next((fault() for kind, fault in faults.items() if request.is_for(*kind)), None)

    impatient = {"config_kwargs": {"read_timeout": 1, "retries": {"max_attempts": 0}}}
    with troubled(fault_for):
        failed = errors(night.run(storage={"input": impatient, "output": impatient}))
        released.set()
    assert list(failed) == list("abcde")
    assert all(f"{scene}.png" in error for scene, error in failed.items())
    assert night.run().stale == {"failed last time": 5}
    night.assert_like_a_fresh_run()


def test_the_store_is_full_when_the_rows_are_recorded(night, troubled):
    with (
        troubled(always("PUT", ".parquet", lambda _: 507)),
        pytest.raises(StorageError, match=r"cannot write .*history"),
    ):
        night.run()
    assert b"cannot write" in night.output.read("report.html")
    night.run()
    assert [record["status"] for record in night.records()] == ["failed", "ok"]
    night.assert_like_a_fresh_run()


@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_a_workers_disk_is_full(night, troubled, file_format):
    limited = []

    def limit_files(process, size):
        process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def fill_disk(request):
        limited.append(request.sender())
        limit_files(limited[-1], 4000)

    try:
        with troubled(always("GET", "/in/vis/", fill_disk)):
            failed = errors(night.run(format=file_format))
    finally:
        for process in limited:
            limit_files(process, resource.RLIM_INFINITY)
    assert (list(failed), night.output.list("fused")) == (list("abc"), {})
    assert {"png": "File too large", "tiff": "is its disk full?"}[file_format] in failed["a"]
    assert night.run(format=file_format).fused == 3
    night.assert_like_a_fresh_run(format=file_format)


def test_a_scene_that_crashes_and_one_that_never_ends_cost_no_other(night, troubled):
    write_pairs(night.input.url, "d")
    signals = {"/ir/b.png": signal.SIGSEGV, "/ir/c.png": signal.SIGSTOP}

    def fault_for(request):
        for key, number in signals.items():
            if request.is_for("GET", key):
                request.sender().send_signal(number)

    with troubled(fault_for):
        failed = errors(night.run(timeout=8))
    assert list(failed) == ["b", "c"]
    assert "Segmentation fault" in failed["b"]
    assert "stopped after 8 s" in failed["c"]
    assert night.run().fused == 2
    night.assert_like_a_fresh_run()


def test_a_scene_that_kills_each_ray_worker_costs_no_other(night, troubled):
    with troubled(always("GET", "/ir/a.png", kill_ray_worker)):
        failed = errors(night.run())
    assert list(failed) == ["a"]
    assert "each Ray worker that took it died" in failed["a"]
    assert night.run().fused == 1
    night.assert_like_a_fresh_run()


@pytest.mark.parametrize("replaced", ["vis/b.png", "ir/b.png"])
def test_a_source_is_replaced_while_its_scene_is_read(night, troubled, replaced):
    def replace(_):
        night.input.publish(replaced, encoded(texture(seed=9)))

    with troubled(once("GET", "/ir/b.png", replace)):  # The visible has been read by then.
        assert night.run().fused == 3
    assert night.run().fused == (replaced == "vis/b.png")
    night.assert_like_a_fresh_run()


@pytest.mark.parametrize("fate", ["deleted", "cut short", "changed in one bit"])
def test_the_table_is_lost(night, fate):
    night.run()
    table = bytearray(night.output.read("metrics.parquet"))
    table[40] ^= 1
    if fate == "deleted":
        night.output.delete("metrics.parquet")
    else:
        night.output.publish("metrics.parquet", bytes(table[:99] if fate == "cut short" else table))
    assert night.run().current == 3
    night.assert_like_a_fresh_run()


def test_two_runs_start_at_once(night, troubled):
    both_planned, refused = threading.Barrier(2), threading.Event()

    def fault_for(request):
        if request.is_for("PUT", "/lease.json") and request.headers["If-None-Match"]:
            both_planned.wait(120)
        elif request.is_for("PUT", "/runs/"):
            refused.wait(120)

    with troubled(fault_for), ThreadPoolExecutor() as pool:
        runs = as_completed([pool.submit(night.run) for _ in range(2)], timeout=300)
        error = next(runs).exception()
        refused.set()
        assert f"is being written by run {next(runs).result().run}" in str(error)
    assert [record["status"] for record in night.records()] == ["ok"]
    night.assert_like_a_fresh_run()
