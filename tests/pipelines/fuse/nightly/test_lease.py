"""One writer at a time."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipelines.errors import ChangedError, LeaseError
from pipelines.fuse.worker import SceneWorker
from pipelines.output.runs.lease import LEASE_KEY, Lease
from pipelines.storage import Store
from support.commands import assert_refused, nightfuse
from support.nights import Night

pytestmark = pytest.mark.usefixtures("without_ray")

USURPER = json.dumps({"run": "000009", "host": "elsewhere", "pid": 1, "seconds": 0.2}).encode()


@pytest.fixture
def night(place):
    return Night(place, method="average", metrics="en", lease=1)


def test_of_many_conditional_writes_one_wins(place):
    store, version = Store.at(place), None

    def race(number):
        try:
            return store.swap("lock", f"{version} {number}".encode(), version)
        except ChangedError:
            return None

    for _ in ("create", "replace"):
        with ThreadPoolExecutor(8) as pool:
            [version] = filter(None, list(pool.map(race, range(8))))


def test_a_second_run_is_refused_while_the_lease_is_renewed(night):
    with Lease(night.output, "000007", seconds=2):
        assert_refused(nightfuse("fuse", night.input.url, night.output.url), "run 000007 on")
        assert list(night.output.list()) == [LEASE_KEY]


def test_a_second_run_goes_on_once_the_lease_is_given_back(night):
    with ThreadPoolExecutor() as pool:
        with Lease(night.output, "000007", seconds=600):
            run = pool.submit(night.run)
            time.sleep(0.5)
            assert not run.done()
        assert run.result(timeout=120).fused == 3


@pytest.mark.parametrize("content", [USURPER, b"", b'{"run": "0000', b'{"seconds": "soon"}'])
def test_a_lease_that_is_not_renewed_is_taken_over(night, content):
    night.output.publish(LEASE_KEY, content)
    assert night.run().fused == 3
    assert LEASE_KEY not in night.output.list()


def test_a_worker_sees_that_the_lease_is_lost(tmp_path):
    with Lease(Store.at(tmp_path), "000007", seconds=60) as lease:
        lease.fence.require()
        lease.fence.store.publish(LEASE_KEY, USURPER)
        with pytest.raises(LeaseError, match="run 000009 on elsewhere"):
            lease.fence.require()


def test_a_run_that_lost_its_lease_stops_and_its_late_write_is_noticed(night, monkeypatch):
    fuse = SceneWorker.fuse

    def fuse_after_a_long_freeze(worker, work):
        night.output.publish(LEASE_KEY, USURPER)
        time.sleep(0.6)
        return fuse(worker, work)

    night.run()
    rows = night.rows()
    with monkeypatch.context() as patch:
        patch.setattr(SceneWorker, "fuse", fuse_after_a_long_freeze)
        with pytest.raises(LeaseError, match="lost its lease"):
            night.run(range={"infrared": (0, 99)})
    assert (night.rows(), night.output.read(LEASE_KEY)) == (rows, USURPER)
    assert night.redone() == ["average/c"]
    assert night.summary.stale == {"output changed": 1}
    night.assert_like_a_fresh_run()
