"""What a worker of Ray Data does with a block. Its rows are items: addresses, never pixels."""

import asyncio
import pickle
import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow as pa

from pipelines.cluster.isolation import Child, CrashError
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Resources
from pipelines.errors import ClusterError, LeaseError

_STARTS_PER_ITEM = 3
_GPU_CHECK_SECONDS = 600.0
_OUTCOMES = pa.schema({"block": pa.int64(), "seconds": pa.float64(), "outcome": pa.large_binary()})

_child = Child()  # One for each Ray worker, kept from block to block.
_run_ends: dict[tuple[str, float], Future[None]] = {}
"""By the runs that this worker is ready for, and its GPUs in them."""


class Attempts:
    """Where blocks count their starts: Ray repeats a dead worker's for ever, and does not say."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[Any]] = defaultdict(Counter)
        self._ends: dict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def count(self, run: str, key: Any, change: int) -> tuple[int, float]:
        """The new count, and the time on the driver's clock."""
        self._counts[run][key] += change
        return self._counts[run][key], time.time()

    async def end(self, run: str) -> None:
        self._counts.pop(run, None)
        self._ends[run].set()

    async def wait_for_end(self, run: str) -> None:
        await self._ends[run].wait()


def attempts_actor() -> Any:
    import ray

    context = ray.get_runtime_context()
    return _attempts_on(context.get_node_id(), context.get_job_id())


@lru_cache(maxsize=1)
def _attempts_on(node: str, job: str) -> Any:
    """One for each job, on the driver's node, which is the one that cannot be lost alone."""
    import ray

    # Each worker waits in a call of its own, and Ray's default is 1,000 at once.
    lasting: Any = {"max_restarts": -1, "max_task_retries": -1, "max_concurrency": 1_000_000}
    here: Any = {"num_cpus": 0, "label_selector": {"ray.io/node-id": node}}
    quiet: Any = {"enable_task_events": False}  # Its calls would flood Ray's records.
    return ray.remote(**quiet, **here, **lasting)(Attempts).remote()


@dataclass(frozen=True)
class BlockWorker:
    """Only its child unpickles the work and the items, and so imports the methods."""

    run: str
    pickled_work: tuple[bytes, ...]
    """For each stage, as is `until`."""
    until: tuple[float, ...]
    resources: Resources
    check: NodeCheck
    longest_seconds: float
    """It leaves the rest of a block that takes far longer than was estimated."""
    attempts: Any = field(default_factory=attempts_actor)

    def process(self, rows: pa.Table) -> pa.Table:
        """A row for each of the first items; or one of no block, whose error ends the run."""
        try:
            outcomes = self._outcomes(rows.to_pylist(), self._get_ready())
        except (ClusterError, LeaseError) as error:
            outcomes = [{"outcome": pickle.dumps(error)}]
        return pa.Table.from_pylist(outcomes, _OUTCOMES)

    def _get_ready(self) -> Future[None]:
        """This node may have joined after the start. Gives the end of the run."""
        import ray

        gpus = self.resources.gpus_per_worker
        if (self.run, gpus) not in _run_ends:
            if problem := self.check.problem():
                raise ClusterError(f"a node {problem}")
            _child.use_gpus(",".join(map(str, ray.get_gpu_ids())))
            for check in self.resources.gpu_checks if gpus else ():
                if problem := _child.ask(check, _GPU_CHECK_SECONDS):
                    raise ClusterError(
                        f"Ray lists a GPU on the node {ray.util.get_node_ip_address()}, but "
                        f"{problem}; or give --gpus-per-worker 0"
                    )
            _run_ends[self.run, gpus] = self.attempts.wait_for_end.remote(self.run).future()
        return _run_ends[self.run, gpus]

    def _outcomes(self, rows: list[dict[str, Any]], end: Future[None]) -> list[dict[str, Any]]:
        block, stage = rows[0]["block"], rows[0]["stage"]
        if self.check.fence:
            self.check.fence.require()
        attempt, now = self._count(block, 1)
        deadline = time.monotonic() + min(self.longest_seconds, self.until[stage] - now)
        work, timeout, outcomes = self.pickled_work[stage], self.resources.timeout_seconds, []
        for place, row in enumerate(rows):
            if (started := time.monotonic()) >= deadline:
                break
            # In a block that has lost a worker, each item counts, to find the one that is to blame.
            if attempt > 1 and self._count((block, place), 1)[0] >= _STARTS_PER_ITEM:
                cause = "each Ray worker that took it died, perhaps for lack of memory"
                outcome = pickle.dumps(CrashError(cause))
            else:  # Ray's own cancelling does not always reach a task that is at work.
                outcome = _child.outcome(work, row["item"], timeout, is_unwanted=end.done)
                if attempt > 1:
                    self._count((block, place), -1)
            seconds = time.monotonic() - started
            outcomes.append({"block": block, "seconds": seconds, "outcome": outcome})
        return outcomes

    def _count(self, key: Any, change: int) -> tuple[int, float]:
        # `ray.get` would lend this CPU to another task, and the node would take too many.
        return self.attempts.count.remote(self.run, key, change).future().result()


def work(rows: pa.Table, worker: BlockWorker) -> pa.Table:
    return worker.process(rows)


class WorkOnGpu:
    """An actor. Its child keeps the model on the GPU from block to block."""

    def __call__(self, rows: pa.Table, worker: BlockWorker) -> pa.Table:
        return worker.process(rows)
