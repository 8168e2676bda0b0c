"""Making sure that every node runs this product, and sees the job's locations."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import fusion
from fusion.errors import SettingsError
from pipelines.cluster.session import PRODUCT_ROOT, Resources
from pipelines.errors import ClusterError
from pipelines.storage import LocalStore, Store

_JOB_FOLDER = "runtime_resources/working_dir_files"  # Where Ray unpacks --working-dir.


@cache
def product_version() -> str:
    """The release and a hash of the code, since two checkouts of one release may differ."""
    code = hashlib.sha256()
    for package in ("fusion", "pipelines"):
        for path in sorted((PRODUCT_ROOT / package).rglob("*.py")):
            code.update(path.read_bytes())
    return f"{fusion.__version__}+{code.hexdigest()[:8]}"


def vanishes_with_job(path: str | Path) -> bool:
    return _JOB_FOLDER in str(path)


def require_lasting(output: Store) -> None:
    if isinstance(output, LocalStore) and vanishes_with_job(output.url):
        raise SettingsError(
            f"the output {output.url} is in the job's working directory, which Ray deletes: "
            "give an absolute path or a URL"
        )


class Guard(Protocol):
    def require(self) -> None:
        """Raise if the work must stop."""


@dataclass(frozen=True)
class NodeCheck:
    """What a node must have before it gets work."""

    visible: tuple[tuple[Store, str], ...] = ()
    """Files, as a store and a key each. One of each store will do, as others may be deleted."""
    fence: Guard | None = None
    version: str = field(default_factory=product_version)

    def problem(self) -> str | None:
        """What is wrong with the node that this runs on."""
        if product_version() != self.version:
            return f"has nightfuse {product_version()}, and the driver has {self.version}"
        for url in {store.url for store, _ in self.visible}:
            troubles = (store.trouble_with(key) for store, key in self.visible if store.url == url)
            if (first := next(troubles)) and all(troubles):
                return f"{first}; every node needs the same shared folders or credentials"
        return None

    def require_of_all_nodes(self, resources: Resources) -> None:
        for node, answer in ask_nodes(lambda _: self.problem(), resources):
            if isinstance(answer, CrashedError):
                continue  # A node that is going down is no reason to stop.
            if answer:
                raise ClusterError(f"the node {node['NodeManagerAddress']} {answer}")


class CrashedError(ClusterError):
    """The process that was to answer for a node died."""


def ask_nodes(
    question: Callable[[dict[str, Any]], Any], resources: Resources, seconds: float | None = None
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Call it on all nodes that have room for a worker, at once. An answer may be an error."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    probe: Any = ray.remote(num_cpus=0)(lambda function, node: function(node))
    nodes = [node for node in ray.nodes() if resources.fitting_on(node)]
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    answers = [
        probe.options(scheduling_strategy=place).remote(question, node)
        for node, place in zip(nodes, places, strict=True)
    ]
    ray.wait(answers, num_returns=len(answers), timeout=seconds)
    for node, answer in zip(nodes, answers, strict=True):
        try:
            yield node, ray.get(answer, timeout=None if seconds is None else 1)
        except ray.exceptions.GetTimeoutError:
            yield node, ClusterError(f"gives no answer in {seconds:g} s")
        except ray.exceptions.WorkerCrashedError:
            yield node, CrashedError("lost the process that was checking it")
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            yield node, ClusterError(f"cannot run nightfuse {product_version()} ({cause})")
