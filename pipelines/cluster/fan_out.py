"""Spreading items over the cluster with Ray Data. Rows carry addresses, never pixels."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pipelines.cluster.isolation import Child, CrashError
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Demand, wait_for_workers
from pipelines.errors import ClusterError

Item = TypeVar("Item")
Result = TypeVar("Result")
_Taken = TypeVar("_Taken", contravariant=True)
_Given = TypeVar("_Given", covariant=True)

_BLOCK_SECONDS = 4.0  # Ray Data spends tens of milliseconds on each block.
_BLOCKS_PER_WAVE = 2000  # It also slows down with the number of blocks in one dataset.

_child = Child()  # One for each Ray worker, kept from block to block.
_passed_checks: list[NodeCheck] = []


class Worker(Protocol[_Taken, _Given]):
    def do(self, item: _Taken, /) -> _Given:
        """Runs in a child process, and reports its own errors in its result."""

    def give_up(self, item: _Taken, error: Exception, /) -> _Given:
        """The result for an item that keeps killing the process."""


@dataclass(frozen=True)
class Calls(Generic[Item, Result]):
    """A `Worker` made of two functions."""

    do: Callable[[Item], Result]
    give_up: Callable[[Item, Exception], Result]


def fan_out(
    worker: Worker[Item, Result] | Calls[Item, Result],
    items: Sequence[Item],
    estimate_seconds: Callable[[Item], float],
    demand: Demand,
    check: NodeCheck,
) -> Iterator[list[Result]]:
    """Yield the items' results, a block at a time, as they finish."""
    import ray.data

    workers = wait_for_workers(demand)
    check.require_of_all_nodes(demand)
    _configure_ray_data()
    blocks = list(pack(items, [estimate_seconds(item) for item in items], workers))
    run_block: _BlockRunner[Item, Result] = _BlockRunner(pickle.dumps(worker.do), check)
    for first in range(0, len(blocks), _BLOCKS_PER_WAVE):
        rows = [{"items": pickle.dumps(block)} for block in blocks[first:][:_BLOCKS_PER_WAVE]]
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        try:
            for batch in _mapped(dataset, run_block, demand, workers).iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                yield [
                    worker.give_up(*outcome) if isinstance(outcome, _Crashed) else outcome
                    for outcomes in batch["outcomes"].to_pylist()
                    for outcome in pickle.loads(outcomes)
                ]
        except ray.exceptions.RayError as error:
            raise ClusterError(f"Ray gave up: {str(error).strip().splitlines()[-1]}") from error


def pack(items: Sequence[Item], seconds: Sequence[float], workers: int) -> Iterator[list[Item]]:
    """Blocks of a few seconds each. They shrink toward the end, so that workers finish together."""
    left = sum(seconds)
    block: list[Item] = []
    filled = 0.0
    for item, cost in zip(items, seconds, strict=True):
        block.append(item)
        filled += cost
        if filled >= min(_BLOCK_SECONDS, max(left / (3 * workers), _BLOCK_SECONDS / 16)):
            yield block
            block, left, filled = [], left - filled, 0.0
    if block:
        yield block


class _Crashed(NamedTuple):
    item: Any
    error: CrashError


@dataclass(frozen=True)
class _BlockRunner(Generic[Item, Result]):
    pickled_function: bytes
    check: NodeCheck

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        if self.check not in _passed_checks:  # This node may have joined after the start.
            if problem := self.check.problem():
                raise ClusterError(f"a node {problem}")
            _passed_checks.append(self.check)
        return {"outcomes": pickle.dumps([self._do(item) for item in pickle.loads(row["items"])])}

    def _do(self, item: Item, tries: int = 2) -> Result | _Crashed:
        try:
            return _child.call(self.pickled_function, item)
        except CrashError as error:
            return self._do(item, tries - 1) if tries > 1 else _Crashed(item, error)


def _run_block(row: dict[str, bytes], runner: _BlockRunner[Any, Any]) -> dict[str, bytes]:
    return runner(row)


class _GpuActor:
    """Stays on its GPU for the whole wave, so that weights are moved there once."""

    def __call__(self, row: dict[str, bytes], runner: _BlockRunner[Any, Any]) -> dict[str, bytes]:
        return runner(row)


def _mapped(dataset: Any, runner: _BlockRunner[Any, Any], demand: Demand, workers: int) -> Any:
    from ray.data import ActorPoolStrategy, TaskPoolStrategy

    shared = {"fn_args": [runner], "num_cpus": 1}
    if demand.gpus_per_worker:
        pool = ActorPoolStrategy(min_size=workers, max_size=demand.workers)
        return dataset.map(_GpuActor, compute=pool, num_gpus=demand.gpus_per_worker, **shared)
    # Without a size, every block waits in Ray's own queue, where autoscalers and new nodes see it.
    return dataset.map(_run_block, compute=TaskPoolStrategy(size=demand.workers), **shared)


def _configure_ray_data() -> None:
    from ray.data import DataContext

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # Reserving memory for each step leaves CPUs idle, and these rows need next to none.
    context.op_resource_reservation_enabled = False
