from contextlib import ExitStack, contextmanager

import psutil
import pytest

from support.gateway import gateway
from support.nights import Night, in_this_process
from support.servers import ray_node, wait_until


class SecondNode:
    """A Ray node of one CPU, beside the head."""

    def __init__(self, cluster, log):
        self.cluster, self.log, self.process = cluster, log, None
        self._stack = ExitStack()

    def start(self):
        if self.process is None:
            flags = "--num-cpus=1", "--num-gpus=0", f"--object-store-memory={80 * 2**20}"
            node = ray_node(self.log, f"--address={self.cluster.address}", *flags)
            self.process = psutil.Process(self._stack.enter_context(node).pid)
            wait_until(lambda: _cpus() == 3)

    def runs(self, process):
        return self.process in process.parents()

    def kill(self):
        self.process = None
        self._stack.close()
        wait_until(lambda: _cpus() == 2)


def _cpus():
    import ray

    return sum(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])


@pytest.fixture(scope="module")
def second_node(connected, tmp_path_factory):
    node = SecondNode(connected, tmp_path_factory.mktemp("node") / "log")
    yield node
    node.kill()


@pytest.fixture
def night(bucket, second_node):
    """Three scenes in S3, for a cluster of two nodes."""
    second_node.start()
    return Night(bucket, method="average", metrics="en", lease=2)


@pytest.fixture
def troubled(s3_server):
    """Within it, every run reaches the store through a gateway that has these faults."""

    @contextmanager
    def through_gateway(fault_for):
        with gateway(s3_server, fault_for) as url, pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", url)
            yield

    return through_gateway


@pytest.fixture(scope="module")
def without_ray():
    with in_this_process():
        yield
