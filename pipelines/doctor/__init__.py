"""Examining this machine and every node, before a night depends on them."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from pipelines.cluster.nodes import ask_nodes
from pipelines.cluster.session import Resources, is_own_ray, ray_session, wait_for_workers
from pipelines.doctor.checks import Examination, Finding, attempt
from pipelines.doctor.rights import Locations

_ANSWER_SECONDS = 120.0  # What a node may take to import torch and reach the stores.


class Section(NamedTuple):
    name: str
    findings: list[Finding]


def examine(locations: Locations | None, resources: Resources) -> Iterator[Section]:
    """The driver, then Ray, then each node that can take work. Nothing stays behind."""
    with ExitStack() as stack:
        if locations:
            locations = stack.enter_context(locations.marked())
        examination = Examination(locations)
        yield Section("This machine", examination.of_this_machine())
        joined = attempt("cluster", lambda: _join(stack, resources))
        yield Section("Ray", [joined])
        yield from _nodes(examination, resources.wait_seconds + _ANSWER_SECONDS)


def _join(stack: ExitStack, resources: Resources) -> str:
    stack.enter_context(ray_session())
    wait_for_workers(resources)
    kind = "started on this machine" if is_own_ray() else "joined"
    return f"{kind}, with room for {resources.capacity()} worker(s)"


def _nodes(examination: Examination, seconds: float) -> Iterator[Section]:
    import ray

    if not ray.is_initialized():
        return

    def of_node(node: dict[str, Any]) -> list[Finding]:
        return examination.of_node(gpus=node["Resources"].get("GPU", 0))

    for node, answer in ask_nodes(of_node, Resources(), seconds):
        if isinstance(answer, Exception):
            answer = [Finding("node", False, f"it {answer}: check its install, and Ray's logs")]
        yield Section(f"The node {node['NodeManagerAddress']} ({node['NodeID'][:8]})", answer)
