"""Choosing where a job's work is done."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate

from pipelines.cluster import Cluster, LocalCluster, Progress, local_workers
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.processes import ProcessCluster
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.session import Resources, cluster_is_given

_RAY_START_SECONDS = 10.0


def open_cluster(
    executor: str,
    resources: Resources,
    check: NodeCheck,
    progress: Progress,
    seconds: Iterable[float],
) -> AbstractContextManager[Cluster]:
    """`seconds` are the estimates for the job's items."""
    if executor == "inline":
        return nullcontext(LocalCluster(progress))
    if executor == "processes" or (executor == "auto" and not _needs_ray(resources, seconds)):
        return ProcessCluster(resources, check.fence, progress)
    return RayCluster(resources, check, progress)


def _needs_ray(resources: Resources, seconds: Iterable[float]) -> bool:
    workers = resources.workers or local_workers()
    if cluster_is_given() or resources.gpus_per_worker or workers > local_workers():
        return True
    return any(total > workers * _RAY_START_SECONDS for total in accumulate(seconds))
