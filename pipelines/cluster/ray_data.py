"""Spreading items over the cluster, in rounds. A round is a dataset, whose rows are the items.

Ray Data schedules them: we only pack them into blocks. What their results bring, such as a large
scene's tiles, goes into a later round.
"""

import logging
import math
import pickle
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, Self

import pyarrow as pa

from pipelines.cluster import Cluster, Progress, no_progress
from pipelines.cluster.blocks import BlockWorker, WorkOnGpu, attempts_actor, work
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Resources, is_own_ray, ray_session, wait_for_workers
from pipelines.cluster.stage import BLOCK_SECONDS, Finished, Stage, next_stage
from pipelines.errors import ClusterError

_BLOCKS_A_SECOND = 40  # On a cluster that would finish more, blocks are longer.
_LONGEST_BLOCK_SECONDS = 60.0
_ROUND_SECONDS = 120.0  # For each worker. It bounds the tiles that are staged and not yet joined.
_ROUND_BLOCKS = 2000
_ROUNDS_AT_ONCE = 3  # So the last blocks of a round, or one that hangs, leave no worker idle.
_SECONDS_WORTH_A_WORKER = 60.0  # About what a node takes to start.
_WIND_UP_SECONDS = 5.0


class Block(NamedTuple):
    stage: Stage
    items: list[Any]


@dataclass(eq=False)
class Round:
    pool: Resources
    blocks: dict[int, Block]
    """By their numbers: those that have not come back."""
    thread: Thread = field(init=False)


def block_seconds(workers: int, waiting_seconds: float) -> float:
    """Blocks grow with the cluster, and shrink toward the end so that workers finish together."""
    usual = min(max(BLOCK_SECONDS, workers / _BLOCKS_A_SECOND), _LONGEST_BLOCK_SECONDS)
    shortest = max(workers / _BLOCKS_A_SECOND, 1) / 4
    return min(usual, max(waiting_seconds / (2 * workers), shortest))


def pack(stages: Sequence[Stage], workers: int, seconds: float) -> Iterator[Block]:
    """A round of that much work, or else of a block for each worker."""
    rest = _waiting_seconds(stages) - min(seconds, workers * _ROUND_SECONDS)
    for number in range(max(workers, _ROUND_BLOCKS)):
        waiting, stage = _waiting_seconds(stages), next_stage(stages)
        if not stage or (number >= workers and 0 < rest >= waiting):
            return
        yield Block(stage, stage.take(block_seconds(workers, waiting)))


def workers_to_ask_for(workers: int, seconds: float) -> int:
    """Tasks beyond the cluster's workers wait in Ray's queue, where an autoscaler sees them."""
    if is_own_ray():  # It has no autoscaler, and a task in the queue starts without a pause.
        return 2 * workers
    return max(workers, int(seconds / _SECONDS_WORTH_A_WORKER))


def _waiting_seconds(stages: Sequence[Stage]) -> float:
    return sum(stage.waiting_seconds for stage in stages)


class RayCluster(Cluster):
    """Joins Ray when it first has work, and leaves it at the end of its `with` block.

    Each item is done in a child process of a Ray worker.
    """

    def __init__(
        self, resources: Resources, check: NodeCheck, progress: Progress = no_progress
    ) -> None:
        super().__init__(progress)
        self._resources, self._check, self._open = resources, check, ExitStack()
        self._gpu_workers: int | None = None
        """Known once the run is under way. From then on, a lost node only slows it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        if self._gpu_workers is None:
            self._open.enter_context(ray_session())
            wait_for_workers(self._resources)
            if not is_own_ray():  # Each worker checks its node too.
                self._check.require_of_all_nodes(self._resources)
            self._gpu_workers = self._resources.room_on_spare_gpus()
        execution = _Execution(stages, self._resources, self._check, self._gpu_workers)
        self._open.callback(execution.close)
        while execution.start_rounds():
            yield from execution.next_finished()
        execution.close()


class _Execution:
    """Each round is read by a thread, so that the workers go on while the caller records."""

    def __init__(
        self, stages: Sequence[Stage], resources: Resources, check: NodeCheck, gpu_workers: int
    ) -> None:
        self._stages, self._resources, self._check = stages, resources, check
        self._name, self._attempts, self._numbers = secrets.token_hex(8), attempts_actor(), count()
        self._work = tuple(pickle.dumps(stage.work) for stage in stages)
        self._gpu_workers, self._workers = gpu_workers, 0
        self._rounds: list[Round] = []
        self._news: SimpleQueue[tuple[Round, pa.Table | Exception | None]] = SimpleQueue()

    def start_rounds(self) -> bool:
        """One for each pool that is running out of blocks. Says whether any is under way."""
        resources, on_gpus = self._resources, self._gpu_workers
        for pool in (resources, resources.on_gpus) if on_gpus else (resources,):
            own = [round for round in self._rounds if round.pool == pool]
            most = 1 if resources.workers or pool.gpus_per_worker else _ROUNDS_AT_ONCE
            is_fed = len(own) >= most or sum(len(round.blocks) for round in own) > self._workers
            if is_fed or not next_stage(self._stages):
                continue
            self._workers = resources.workers or max(resources.capacity(), 1)
            workers = self._workers - on_gpus if pool is resources else on_gpus
            # Two pools take half of their share at a time, so the faster ends up with more.
            share = workers / self._workers / (2 if on_gpus else 1)
            if workers > 0:
                self._start(pool, workers, share * _waiting_seconds(self._stages))
        return bool(self._rounds)

    def next_finished(self) -> Iterator[Finished]:
        round, news = self._news.get()
        if isinstance(news, Exception):
            raise news
        if news is None:  # Blocks that came after their stage's `until` gave no rows.
            self._rounds.remove(round)
            for stage, items in reversed(round.blocks.values()):
                stage.put_back(items)
        elif news.num_rows:
            outcomes = list(map(pickle.loads, news["outcome"].to_pylist()))
            if (number := news["block"][0].as_py()) is None:
                raise outcomes[0]
            stage, items = round.blocks.pop(number)
            stage.put_back(items[len(outcomes) :])
            stage.correct_estimates(items[: len(outcomes)], sum(news["seconds"].to_pylist()))
            yield Finished(stage, list(zip(items, outcomes, strict=False)))

    def close(self) -> None:
        """Workers then give errors, and each thread leaves its dataset at the first."""
        self._attempts.end.remote(self._name)
        while self._rounds:
            self._rounds.pop().thread.join(_WIND_UP_SECONDS / _ROUNDS_AT_ONCE)

    def _start(self, pool: Resources, workers: int, seconds: float) -> None:
        is_fixed = self._resources.workers or pool is not self._resources
        size = workers if is_fixed else workers_to_ask_for(workers, seconds)
        blocks = zip(self._numbers, pack(self._stages, workers, seconds), strict=False)
        if (round := Round(pool, dict(blocks))).blocks:
            dataset = self._dataset(round, min(size, len(round.blocks)))
            round.thread = Thread(target=self._read, args=[round, dataset], daemon=True)
            round.thread.start()
            self._rounds.append(round)

    def _dataset(self, round: Round, size: int) -> Any:
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        pool, longest = round.pool, max(30, 2 * block_seconds(self._workers, math.inf))
        rows = ray.data.from_blocks([self._rows(*numbered) for numbered in round.blocks.items()])
        context = rows.context
        context.enable_progress_bars = context.print_on_execution_start = False
        slowest_block = longest + 2 * pool.timeout_seconds
        context.execution_no_progress_timeout_s = slowest_block + max(pool.wait_seconds, 600)
        # These rows need next to no memory, so no block should be split or held back.
        context.target_max_block_size = None
        context.op_resource_reservation_enabled = False
        context.downstream_capacity_backpressure_ratio = None

        until = tuple(stage.until for stage in self._stages)
        worker = BlockWorker(self._name, self._work, until, pool, self._check, longest)
        options: Any = {"fn_args": [worker], "batch_format": "pyarrow", "num_cpus": 1}
        if gpus := pool.gpus_per_worker:  # With GPUs, `map_batches` refuses whole blocks.
            actors = ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1)
            results = rows.map_batches_internal(WorkOnGpu, compute=actors, num_gpus=gpus, **options)
        else:
            results = rows.map_batches(work, compute=ray.data.TaskPoolStrategy(size), **options)
        results.set_name("+".join(dict.fromkeys(b.stage.unit for b in round.blocks.values())))
        return results

    def _rows(self, number: int, block: Block) -> pa.Table:
        stage, items = self._stages.index(block.stage), list(map(pickle.dumps, block.items))
        return pa.table(
            {"block": [number] * len(items), "stage": [stage] * len(items), "item": items}
        )

    def _read(self, round: Round, dataset: Any) -> None:
        try:
            options = {"batch_size": None, "batch_format": "pyarrow", "prefetch_batches": 0}
            for batch in dataset.iter_batches(**options):
                self._news.put((round, batch))
                if batch["block"].null_count:
                    return
            self._news.put((round, None))
        except Exception as error:
            cause = str(error).strip().splitlines()[-1:] or [repr(error)]
            self._news.put((round, ClusterError(f"Ray gave up: {cause[0]}")))
