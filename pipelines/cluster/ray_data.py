"""Spreading items over the cluster with Ray Data. Rows carry addresses, never pixels."""

import logging
import pickle
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

from pipelines.cluster import Cluster, Item, Progress, Result, no_progress
from pipelines.cluster.blocks import LONGEST_BLOCK_SECONDS, BlockRunner, counter_of_starts
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Resources, ray_session, wait_for_workers
from pipelines.errors import ClusterError

_BLOCK_SECONDS = 4.0  # Ray Data spends tens of milliseconds on each block.
_STARTS_PER_BLOCK = 3
_BLOCKS_PER_WAVE = 2000  # It also slows down with the number of blocks in one dataset.


class RayCluster(Cluster):
    """Joins Ray when it first has work, and leaves it at the end of its `with` block.

    Each item is done in a child process of a Ray worker.
    """

    def __init__(
        self, resources: Resources, check: NodeCheck, progress: Progress = no_progress
    ) -> None:
        super().__init__(progress)
        self._resources, self._check, self._open = resources, check, ExitStack()
        self._is_under_way = False
        """From then on, a lost node only slows the run."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def _blocks(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        seconds: Callable[[Item], float],
    ) -> Iterator[list[tuple[Item, Result | Exception]]]:
        self._open.enter_context(ray_session())
        resources = self._resources = self._resources.with_spare_gpus()
        workers = wait_for_workers(
            resources._replace(workers=None) if self._is_under_way else resources
        )
        workers = min(workers, resources.workers or workers)
        waiting = deque(pack(items, list(map(seconds, items)), workers))
        limits = resources.timeout_seconds, self._check, counter_of_starts(), _STARTS_PER_BLOCK
        runner = BlockRunner(pickle.dumps(work), *limits)
        self._check.require_of_all_nodes(resources)
        while count := min(len(waiting), _BLOCKS_PER_WAVE):
            wave = {secrets.token_hex(8): waiting.popleft() for _ in range(count)}
            answers = self._open.enter_context(closing(_run_wave(wave, runner, resources, workers)))
            for block, outcomes in answers:
                size, self._is_under_way = max(len(outcomes), 1), True
                waiting += (block[n : n + size] for n in range(len(outcomes), len(block), size))
                yield list(zip(block, outcomes, strict=False))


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
    wave: dict[str, list[Item]], runner: BlockRunner, resources: Resources, workers: int
) -> Generator[tuple[list[Item], list[Any]], None, None]:
    import ray.data

    _configure_ray_data(resources)
    rows = [{"name": name, "items": pickle.dumps(block)} for name, block in wave.items()]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    if resources.workers:  # Ray Data warns of a pool that is larger than its input.
        resources = resources._replace(workers=min(resources.workers, len(rows)))
    batches = _mapped(dataset, runner, resources, min(workers, len(rows))).iter_batches(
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


def _mapped(dataset: Any, runner: BlockRunner, resources: Resources, workers: int) -> Any:
    from ray.data import ActorPoolStrategy, TaskPoolStrategy

    shared = {"fn_args": [runner], "num_cpus": 1}
    if resources.gpus_per_worker:
        pool = ActorPoolStrategy(min_size=workers, max_size=resources.workers)
        return dataset.map(_GpuActor, compute=pool, num_gpus=resources.gpus_per_worker, **shared)
    # Without a size, every block waits in Ray's own queue, where autoscalers and new nodes see it.
    return dataset.map(_run_block, compute=TaskPoolStrategy(size=resources.workers), **shared)


def _configure_ray_data(resources: Resources) -> None:
    from ray.data import DataContext

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # Reserving memory for each step leaves CPUs idle, and these rows need next to none.
    context.op_resource_reservation_enabled = False
    slowest_block = LONGEST_BLOCK_SECONDS + 2 * resources.timeout_seconds
    context.execution_no_progress_timeout_s = slowest_block + max(resources.wait_seconds, 600)
