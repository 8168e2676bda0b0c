"""A shift: one task of Ray Data, which asks the driver for block after block.

Ray Data takes the driver some 10 ms for a task, and a question takes far less.
"""

import operator
import pickle
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipelines.cluster.isolation import Child, CrashError, OverdueError
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.relay import Line
from pipelines.cluster.session import Resources
from pipelines.errors import ClusterError, LeaseError

LONGEST_BLOCK_SECONDS = 30.0
_SHIFT_SECONDS = 300.0  # Then other jobs get a turn at the CPU.
_GPU_CHECK_SECONDS = 600.0
_TRIES_PER_ITEM = 2

_child = Child()  # One for each Ray worker, kept from shift to shift.
_passed_checks: list[NodeCheck] = []


class Order(NamedTuple):
    """A block, as a worker gets it. Only its child unpickles items, and so imports the methods."""

    block: int
    stage: int
    items: list[bytes]


class Report(NamedTuple):
    """What a shift has done with its last order, as it asks for the next."""

    shift: int
    block: int | None = None
    outcomes: tuple[bytes, ...] = ()
    """Of the first items. The others are handed back, if they take far longer than estimated."""
    wants_more: bool = True


@dataclass(frozen=True)
class Shift:
    """Gives the error that must end the run, if it meets one."""

    line: Line
    pickled_work: tuple[bytes, ...]
    """For each stage."""
    resources: Resources
    check: NodeCheck

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            self._require_fit_node()
            self._take_gpu()
            self._work(int(row["shift"]))
        except (ClusterError, LeaseError) as error:
            return {"error": pickle.dumps(error)}
        return {"error": b""}

    def _require_fit_node(self) -> None:
        if self.check not in _passed_checks:  # This node may have joined after the start.
            if problem := self.check.problem():
                raise ClusterError(f"a node {problem}")
            _passed_checks.append(self.check)

    def _take_gpu(self) -> None:
        """The child is asked, since it will import the same libraries for its work."""
        import ray

        _child.use_gpus(",".join(map(str, ray.get_gpu_ids())))
        for check in self.resources.gpu_checks if self.resources.gpus_per_worker else ():
            answer = _child.call(
                pickle.dumps(operator.call), pickle.dumps(check), _GPU_CHECK_SECONDS
            )
            if problem := pickle.loads(answer):
                raise ClusterError(
                    f"Ray lists a GPU on the node {ray.util.get_node_ip_address()}, but {problem}; "
                    "or give --gpus-per-worker 0"
                )

    def _work(self, shift: int) -> None:
        report, end = Report(shift), time.monotonic() + _SHIFT_SECONDS
        while order := self.line.ask(report):
            if self.check.fence:
                self.check.fence.require()
            outcomes = self._do_block(order)
            report = Report(shift, order.block, outcomes, wants_more=time.monotonic() < end)

    def _do_block(self, order: Order) -> tuple[bytes, ...]:
        outcomes, deadline = [], time.monotonic() + LONGEST_BLOCK_SECONDS
        for item in order.items:
            outcomes.append(self._do(self.pickled_work[order.stage], item, _TRIES_PER_ITEM))
            if time.monotonic() > deadline:
                break
        return tuple(outcomes)

    def _do(self, work: bytes, item: bytes, tries: int) -> bytes:
        try:
            # Ray's own cancelling does not always reach a task that is at work.
            return _child.call(work, item, self.resources.timeout_seconds, self.line.is_hung_up)
        except CrashError as error:
            return self._do(work, item, tries - 1) if tries > 1 else pickle.dumps(error)
        except OverdueError as error:
            return pickle.dumps(error)
