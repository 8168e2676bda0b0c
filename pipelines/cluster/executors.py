"""Choosing where a job's work is done."""

from contextlib import AbstractContextManager, nullcontext

from pipelines.cluster import Cluster, LocalCluster, Progress
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.session import Resources


def open_cluster(
    executor: str, resources: Resources, check: NodeCheck, progress: Progress
) -> AbstractContextManager[Cluster]:
    if executor == "inline":
        return nullcontext(LocalCluster(progress))
    return RayCluster(resources, check, progress)
