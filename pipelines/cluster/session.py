"""Joining a Ray cluster, or starting a local one, and waiting for its resources."""

import logging
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import fusion
from fusion._support import gpu
from pipelines.errors import ClusterError, first_line

PRODUCT_ROOT = Path(fusion.__file__).resolve().parents[1]

_LEAST_FREE_BYTES = 16 * 2**20
_GPU_SHARE = 0.25  # Decoding and scoring take a CPU longer than the network takes a GPU.
_QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would build a new environment.
    "RAY_worker_niceness": "0",  # Ray's default lets any other process starve the workers.
    "RAY_idle_worker_killing_time_threshold_ms": "60000",  # Else each step would start some anew.
}

_own_folders: list[Path] = []
"""That of the Ray which this process started, while it runs."""


class Resources(NamedTuple):
    """What a job asks of the cluster. Each worker takes one CPU."""

    workers: int | None = None
    gpus_per_worker: float = 0
    wait_seconds: float = 60
    timeout_seconds: float = 1800
    """For one item of work."""
    prefers_gpu: bool = False
    """Whether the workers that fit on the cluster's GPUs use them, beside the others."""
    gpu_checks: tuple[Callable[[], str | None], ...] = (gpu.torch_problem,)
    """Each says why a worker cannot use its GPU, if it cannot."""

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": 1} | ({"GPU": self.gpus_per_worker} if self.gpus_per_worker else {})

    def fitting_on(self, node: dict[str, Any]) -> int:
        has = node["Resources"] if node["Alive"] else {}
        return int(min(has.get(kind, 0) / amount + 1e-9 for kind, amount in self.bundle.items()))

    def capacity(self) -> int:
        """How many such workers the cluster has room for."""
        import ray

        return sum(map(self.fitting_on, ray.nodes()))

    @property
    def on_gpus(self) -> Self:
        return self._replace(gpus_per_worker=_GPU_SHARE)

    def room_on_spare_gpus(self) -> int:
        """How many of the workers get a share of a GPU that they did not ask for."""
        import ray

        # Ray names the type of each GPU that it really found, and not of those merely declared.
        real = (n for n in ray.nodes() if any("accelerator_type:" in r for r in n["Resources"]))
        if not (room := sum(map(self.on_gpus.fitting_on, real)) if self.prefers_gpu else 0):
            return 0
        free = int(ray.available_resources().get("GPU", 0) / _GPU_SHARE)
        return min(room, free, self.workers or room)


@contextmanager
def ray_session(*, dashboard: bool = False) -> Iterator[None]:
    """Be connected to Ray. A connection that the caller made already is used, and left open."""
    for name, value in _QUIET_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if gpu.DEVICES_VARIABLE in os.environ and not gpu.is_given():
        os.environ[gpu.DEVICES_VARIABLE] = ""  # Ray would take -1 for the name of a GPU.
    import ray

    if ray.is_initialized():
        yield
        return
    _require_room_for_logs()
    address = None if cluster_is_given() else "local"
    quiet: Any = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        # Workers search the folder that `init` is called from. So they find this very product,
        # installed or not, and never a `pipelines` or `fusion` of the user's own.
        with chdir(PRODUCT_ROOT), _silenced_stderr(), _keeping_sigterm():
            session: Any = ray.init(address, include_dashboard=dashboard, **quiet)
    except Exception as error:
        ray.shutdown()
        raise ClusterError(f"cannot reach or start Ray: {first_line(error)}") from error
    if address:
        _own_folders.append(Path(session.address_info["session_dir"]))
        with suppress(AttributeError):  # There is nothing to scale, and it takes a second to stop.
            ray._private.worker._global_node.kill_monitor(check_alive=False)  # type: ignore[attr-defined]
    try:
        yield
    except ClusterError:
        _require_room_for_logs()  # Ray would blame an overloaded GCS.
        raise
    finally:
        ray.shutdown()
        if address:
            shutil.rmtree(own_folder := _own_folders.pop(), ignore_errors=True)
            if not (latest := own_folder.with_name("session_latest")).exists():
                latest.unlink(missing_ok=True)


def cluster_is_given() -> bool:
    """By the caller's `ray.init`, by its address, or by a `ray start` on this machine."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    if address := os.environ.get("RAY_ADDRESS"):
        return address != "local"
    return (_temporary_folder() / "ray/ray_current_cluster").exists()


def _temporary_folder() -> Path:
    return Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp")


def _require_room_for_logs() -> None:
    folder = _temporary_folder()
    if folder.exists() and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise ClusterError(f"the disk of {folder}, where Ray writes, is full: see $RAY_TMPDIR")


def is_own_ray() -> bool:
    """Whether this process started Ray. It then has one node, which is this machine, for good."""
    return bool(_own_folders)


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray puts a handler of its own in place of the program's."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if callable(handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def _silenced_stderr() -> Iterator[None]:
    """Ray's native code writes to the descriptor as it starts, whatever the logging level."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def wait_for_workers(resources: Resources) -> int:
    """Give an autoscaler time to provide them, and return how many workers to plan for."""
    capacity, wanted = resources.capacity, resources.workers or 1
    if capacity() < wanted:
        from ray.autoscaler.sdk import request_resources

        request_resources(bundles=[resources.bundle] * wanted)
        deadline = time.monotonic() + resources.wait_seconds
        while capacity() < wanted and time.monotonic() < deadline:
            time.sleep(0.5)
        request_resources(bundles=[])
    if (available := capacity()) < wanted:
        each = " and ".join(f"{n:g} {kind}" for kind, n in resources.bundle.items())
        raise ClusterError(
            f"{wanted} worker(s) with {each} are needed, and after {resources.wait_seconds:g} s "
            f"the cluster has room for {available}: add nodes, ask for less, or raise --wait"
        )
    return resources.workers or available
