"""Spreading items over the cluster with Ray Data. Rows carry addresses, never pixels."""

import logging
import pickle
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pipelines.cluster.blocks import LONGEST_BLOCK_SECONDS, BlockRunner, Failed, counter_of_starts
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Demand, wait_for_workers
from pipelines.errors import ClusterError

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLOCK_SECONDS = 4.0  # Ray Data spends tens of milliseconds on each block.
_STARTS_PER_BLOCK = 3
_BLOCKS_PER_WAVE = 2000  # It also slows down with the number of blocks in one dataset.


@dataclass(frozen=True)
class Calls(Generic[Item, Result]):
    do: Callable[[Item], Result]
    """Runs in a child process of a Ray worker, and reports its own errors in its result."""
    give_up: Callable[[Item, Exception], Result]
    """The result for an item that keeps killing its process, or does not end."""


def fan_out(
    calls: Calls[Item, Result],
    items: Sequence[Item],
    estimate_seconds: Callable[[Item], float],
    demand: Demand,
    check: NodeCheck,
    may_shrink: bool = False,
) -> Iterator[list[Result]]:
    """Yield the items' results, a block at a time, as they finish.

    With `may_shrink`, fewer workers than were asked for will do.
    """
    workers = wait_for_workers(demand._replace(workers=None) if may_shrink else demand)
    workers = min(workers, demand.workers or workers)
    waiting = deque(pack(items, [estimate_seconds(item) for item in items], workers))
    function, starts = pickle.dumps(calls.do), counter_of_starts()
    runner = BlockRunner(function, demand.timeout_seconds, check, starts, _STARTS_PER_BLOCK)
    check.require_of_all_nodes(demand)
    while count := min(len(waiting), _BLOCKS_PER_WAVE):
        wave = {secrets.token_hex(8): waiting.popleft() for _ in range(count)}
        with closing(_run_wave(wave, runner, demand, workers)) as answers:
            for block, outcomes in answers:
                size = max(len(outcomes), 1)
                waiting += (block[n : n + size] for n in range(len(outcomes), len(block), size))
                yield [
                    calls.give_up(item, result.error) if isinstance(result, Failed) else result
                    for item, result in zip(block, outcomes, strict=False)
                ]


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


def _run_wave(
    wave: dict[str, list[Item]], runner: BlockRunner, demand: Demand, workers: int
) -> Generator[tuple[list[Item], list[Any]], None, None]:
    import ray.data

    _configure_ray_data(demand)
    rows = [{"name": name, "items": pickle.dumps(block)} for name, block in wave.items()]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    if demand.workers:  # Ray Data warns of a pool that is larger than its input.
        demand = demand._replace(workers=min(demand.workers, len(rows)))
    batches = _mapped(dataset, runner, demand, min(workers, len(rows))).iter_batches(
        batch_size=None, batch_format="pyarrow", prefetch_batches=0
    )
    try:
        for batch in batches:
            for row in batch.to_pylist():
                if isinstance(answer := pickle.loads(row["answer"]), Exception):
                    raise answer
                yield wave[row["name"]], answer
    except ray.data.exceptions.ExecutionTimeoutError as error:
        raise ClusterError("the cluster finishes nothing: are its workers gone?") from error
    except ray.exceptions.RayError as error:
        raise ClusterError(f"Ray gave up: {str(error).strip().splitlines()[-1]}") from error


def _run_block(row: dict[str, Any], runner: BlockRunner) -> dict[str, Any]:
    return runner(row)


class _GpuActor:
    """Stays on its GPU for the whole wave, so that weights are moved there once."""

    def __call__(self, row: dict[str, Any], runner: BlockRunner) -> dict[str, Any]:
        return runner(row)


def _mapped(dataset: Any, runner: BlockRunner, demand: Demand, workers: int) -> Any:
    from ray.data import ActorPoolStrategy, TaskPoolStrategy

    shared = {"fn_args": [runner], "num_cpus": 1}
    if demand.gpus_per_worker:
        pool = ActorPoolStrategy(min_size=workers, max_size=demand.workers)
        return dataset.map(_GpuActor, compute=pool, num_gpus=demand.gpus_per_worker, **shared)
    # Without a size, every block waits in Ray's own queue, where autoscalers and new nodes see it.
    return dataset.map(_run_block, compute=TaskPoolStrategy(size=demand.workers), **shared)


def _configure_ray_data(demand: Demand) -> None:
    from ray.data import DataContext

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # Reserving memory for each step leaves CPUs idle, and these rows need next to none.
    context.op_resource_reservation_enabled = False
    slowest_block = LONGEST_BLOCK_SECONDS + 2 * demand.timeout_seconds
    context.execution_no_progress_timeout_s = slowest_block + max(demand.wait_seconds, 600)
