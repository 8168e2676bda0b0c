"""A block of items, as a Ray worker does it."""

import pickle
import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pipelines.cluster.isolation import Child, CrashError, OverdueError
from pipelines.cluster.nodes import NodeCheck
from pipelines.errors import ClusterError, LeaseError

LONGEST_BLOCK_SECONDS = 30.0
_TRIES_PER_ITEM = 2

_child = Child()  # One for each Ray worker, kept from block to block.
_passed_checks: list[NodeCheck] = []


def counter_of_starts() -> Any:
    """An actor that counts, since Ray starts a block again without end, and does not tell it."""
    import ray

    context = ray.get_runtime_context()
    return _counter_on(context.get_node_id(), context.get_job_id())


@lru_cache(maxsize=1)
def _counter_on(node: str, job: str) -> Any:
    """One for each job, on the driver's node, which is the one that cannot be lost alone."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    class Starts:  # Defined here, it travels by value, and its process imports none of ours.
        def __init__(self) -> None:
            self._counts: Counter[str] = Counter()

        def count(self, block: str) -> int:
            self._counts[block] += 1
            return self._counts[block]

    here = NodeAffinitySchedulingStrategy(node, soft=True)
    lasting = {"max_restarts": -1, "max_task_retries": -1}
    return ray.remote(Starts).options(num_cpus=0, scheduling_strategy=here, **lasting).remote()


@dataclass(frozen=True)
class BlockRunner:
    """Answers with the outcomes of a block's first items, or with the error that ends the run.

    An item that ended its process has an error as its outcome. The other items are handed back if
    they take far longer than was estimated, or if the block has kept killing Ray's own worker, as
    running out of memory does.
    """

    pickled_function: bytes
    timeout_seconds: float
    check: NodeCheck
    starts: Any
    most_starts: int

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        answer: list[Any] | Exception
        try:
            self._require_fit_node()
            answer = self._do_block(row["name"], pickle.loads(row["items"]))
        except (ClusterError, LeaseError) as error:
            answer = error
        return {"name": row["name"], "answer": pickle.dumps(answer)}

    def _require_fit_node(self) -> None:
        if self.check not in _passed_checks:  # This node may have joined after the start.
            if problem := self.check.problem():
                raise ClusterError(f"a node {problem}")
            _passed_checks.append(self.check)
        if self.check.fence:
            self.check.fence.require()

    def _do_block(self, name: str, items: list[Any]) -> list[Any]:
        # `ray.get` would lend this CPU to another block, and the node would take too many.
        if self.starts.count.remote(name).future().result() > self.most_starts:
            error = CrashError("each Ray worker that took it died, perhaps for lack of memory")
            return [error] if len(items) == 1 else []
        outcomes, deadline = [], time.monotonic() + LONGEST_BLOCK_SECONDS
        for item in items:
            outcomes.append(self._do(item, _TRIES_PER_ITEM))
            if time.monotonic() > deadline:
                break
        return outcomes

    def _do(self, item: Any, tries: int) -> Any:
        try:
            return _child.call(self.pickled_function, item, self.timeout_seconds)
        except CrashError as error:
            return self._do(item, tries - 1) if tries > 1 else error
        except OverdueError as error:
            return error
