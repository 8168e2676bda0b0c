"""Giving GPUs to the methods that can use them, when the user has not said."""

from collections.abc import Iterable

from fusion.method import Method
from pipelines.cluster.session import Demand
from pipelines.config.jobs import ArchiveConfig

_SHARE = 0.25  # Decoding and scoring take a CPU longer than the network takes a GPU.


def fusing_demand(config: ArchiveConfig, methods: Iterable[Method]) -> Demand:
    """A share of a GPU for each worker, if every method gains from one and all the workers fit."""
    import ray

    as_asked = Demand(config.workers, config.gpus_per_worker or 0, config.wait)
    if config.gpus_per_worker is not None or not all(method.prefers_gpu for method in methods):
        return as_asked
    on_gpus = as_asked._replace(gpus_per_worker=_SHARE)
    # Ray names the type of each GPU that it really found, and not of those merely declared.
    nodes = [
        node
        for node in ray.nodes()
        if any(name.startswith("accelerator_type:") for name in node["Resources"])
    ]
    return on_gpus if sum(map(on_gpus.fitting_on, nodes)) >= (config.workers or 1) else as_asked
