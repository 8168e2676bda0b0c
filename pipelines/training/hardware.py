"""Choosing the workers of a training, from what was asked for and what the cluster has."""

from typing import NamedTuple

from fusion._support.gpu import torch_problem
from pipelines.cluster.session import Resources, wait_for_workers
from pipelines.config.archive import ArchiveConfig
from pipelines.errors import ClusterError

START_SECONDS = 45
"""What a process may take to start and import torch, on top of `--wait`."""
BUSY = "other jobs hold the CPUs or GPUs that this one needs: try later, or raise --wait"


class Hardware(NamedTuple):
    workers: int
    gpus_per_worker: float
    has_cuda: bool
    """False with GPUs too, if the workers' torch cannot use them."""
    wait_seconds: float

    @property
    def resources(self) -> Resources:
        return Resources(self.workers, self.gpus_per_worker, self.wait_seconds)

    @property
    def backend(self) -> str:
        # NCCL refuses two workers on one GPU.
        return "nccl" if self.has_cuda and self.gpus_per_worker >= 1 else "gloo"


def find_hardware(config: ArchiveConfig, workers: int | None) -> Hardware:
    """A worker for each GPU, or else for each CPU, unless the number is given."""
    import ray

    gpus = config.gpus_per_worker
    if gpus is None:
        gpus = 1 if ray.cluster_resources().get("GPU") else 0
    workers = wait_for_workers(Resources(workers, gpus, config.wait))
    return Hardware(workers, gpus, gpus > 0 and _cuda_works(gpus, config.wait), config.wait)


def _cuda_works(gpus: float, wait_seconds: float) -> bool:
    import ray

    answer = ray.remote(num_cpus=0, num_gpus=gpus)(lambda: not torch_problem()).remote()
    try:
        return ray.get(answer, timeout=wait_seconds + START_SECONDS)
    except ray.exceptions.GetTimeoutError:
        ray.cancel(answer)
        raise ClusterError(BUSY) from None
