"""A real Ray cluster and a real S3 server, started once for all tests, on this machine alone."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
S3_KEY, S3_SECRET = "testing", "testing123"


def pytest_configure(config):
    """Keep Ray and the AWS clients from cloud metadata, and from the developer's own accounts."""
    home = Path(tempfile.mkdtemp(prefix="nf", dir="/tmp"))  # Short: Ray puts sockets in it.
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    # Without this file, Ray's dashboard asks the metadata addresses which cloud it is on.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
        del os.environ[name]
    os.environ.pop("NIGHTFUSE_CONFIG", None)
    # Installed and uploaded copies of the checkout use its compiled kernels.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(CHECKOUT / ".kernel_cache"))
    os.environ.update(
        NIGHTFUSE_EXECUTOR="inline",  # The default of the option `executor`.
        HOME=str(home),
        PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}",
        RAY_TMPDIR=str(home),
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_worker_niceness="0",
        RAY_idle_worker_killing_time_threshold_ms="600000",  # Workers stay warm between tests.
        RAY_health_check_period_ms="500",  # A killed node is missed sooner.
        # No test looks at these, and they would take a tenth of the cluster's time.
        RAY_enable_metrics_collection="0",
        RAY_TRAIN_ENABLE_PREEMPTION_WATCHER="0",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="us-east-1",
        CPL_AWS_AUTODETECT_EC2="NO",
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {condition}"
        time.sleep(0.1)


@contextmanager
def running(command, log, is_ready, **options):
    """A process, and all that it starts, for the length of the block."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready())
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        kill_family(process.pid)
        process.wait()


def kill_family(pid):
    with suppress(psutil.NoSuchProcess):
        head = psutil.Process(pid)
        for process in [head, *head.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Cluster(NamedTuple):
    address: str
    dashboard: str


@contextmanager
def ray_node(log, *flags):
    """On a busy machine a node's agent may miss Ray's fixed deadline, so it gets three tries."""
    command = [BIN / "ray", "start", "--block", "--disable-usage-stats", *flags]
    command += [f"--dashboard-agent-listen-port={free_port()}", "--include-log-monitor=false"]
    options = {"cwd": CHECKOUT, "env": os.environ | {"PYTHONUNBUFFERED": "1"}}
    del options["env"]["NIGHTFUSE_EXECUTOR"]  # Submitted jobs would inherit it.
    with ExitStack() as stack:
        for tries_left in (2, 1, 0):
            try:
                node = running(
                    command, log, lambda: "runtime started" in log.read_text(), **options
                )
                process = stack.enter_context(node)
                break
            except AssertionError:
                if not tries_left:
                    raise
        yield process


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A cluster of two CPUs and two logical GPUs, started in the checkout."""
    port, dashboard = free_port(), free_port()
    with ray_node(
        tmp_path_factory.mktemp("ray") / "head.log",
        *("--head", "--num-cpus=2", "--num-gpus=2", f"--object-store-memory={200 * 2**20}"),
        *(f"--port={port}", f"--dashboard-port={dashboard}"),
        f"--ray-client-server-port={free_port()}",
    ):
        yield Cluster(f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}")


@pytest.fixture(scope="session")
def connected(cluster):
    """This process as a driver of the cluster, so that its workers stay warm between tests."""
    import ray

    from pipelines.cluster.session import ray_session

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", cluster.address)
        with ray_session():
            assert ray.cluster_resources()["CPU"] == 2
            yield cluster


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The AWS variables of MinIO, or of moto where `minio` is not on the PATH."""
    port, folder = free_port(), tmp_path_factory.mktemp("s3")
    if shutil.which("minio"):
        command = ["minio", "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    else:
        command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
    minio = {"MINIO_ROOT_USER": S3_KEY, "MINIO_ROOT_PASSWORD": S3_SECRET, "MINIO_UPDATE": "off"}
    minio |= {"MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    minio |= {"MINIO_SCANNER_SPEED": "slowest"}
    with running(command, folder / "log", lambda: is_listening(port), env=os.environ | minio):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": S3_KEY,
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
        }


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of a new bucket. The AWS variables are set in this process, not on the workers."""
    from pipelines.storage import Store

    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    name = f"test-{secrets.token_hex(6)}"
    Store.at(f"s3://{name}").filesystem().mkdir(name)
    return f"s3://{name}"


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    """An empty location of each kind."""
    return str(tmp_path) if request.param == "folder" else request.getfixturevalue("bucket")
