"""Spreading items over the cluster, in one execution of Ray Data.

Its first step gives a row for each shift that the driver opens, and its second works the shifts.
So work can be added while it runs. What travels is addresses, never pixels.
"""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, Self

from pipelines.cluster import Cluster, Progress, no_progress
from pipelines.cluster.dispatch import Dispatcher
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.relay import Line
from pipelines.cluster.session import Resources, is_own_ray, ray_session, wait_for_workers
from pipelines.cluster.shifts import LONGEST_BLOCK_SECONDS, Report, Shift
from pipelines.cluster.stage import Finished, Stage
from pipelines.errors import ClusterError

_SPARE_SHIFTS = 256  # They wait in Ray's own queue, where autoscalers and new nodes see them.
_POLL_SECONDS = 0.05
_COUNT_WORKERS_EVERY_SECONDS = 5.0
_WIND_UP_SECONDS = 5.0
_CANCELLED = False  # As a farewell. That of a finished run is None.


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

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        self._open.enter_context(ray_session())
        resources = self._resources = self._resources.with_spare_gpus()
        wait_for_workers(resources._replace(workers=None) if self._is_under_way else resources)
        if not (self._is_under_way or is_own_ray()):  # Each shift checks its node too.
            self._check.require_of_all_nodes(resources)
        execution = self._open.enter_context(closing(_Execution(stages, resources, self._check)))
        while any(stage.is_unfinished for stage in stages):
            yield execution.next_finished()
            self._is_under_way = True
        execution.close()


class _Execution:
    """Two threads keep the workers busy while the caller records: Ray Data's, and the line's."""

    def __init__(self, stages: Sequence[Stage], resources: Resources, check: NodeCheck) -> None:
        self._stages, self._resources, self._line = stages, resources, Line()
        self._news: SimpleQueue[Finished | Exception] = SimpleQueue()
        self._is_closed = Event()
        work = tuple(pickle.dumps(stage.work) for stage in stages)
        self._shifts = _shifts(Shift(self._line, work, resources, check))
        self._threads = [self._start(self._serve), self._start(self._watch)]

    def next_finished(self) -> Finished:
        slowest_block = LONGEST_BLOCK_SECONDS + 2 * self._resources.timeout_seconds
        try:
            news = self._news.get(timeout=slowest_block + max(self._resources.wait_seconds, 600))
        except Empty:
            raise ClusterError("the cluster finishes nothing: are its workers gone?") from None
        if isinstance(news, Exception):
            raise news
        return news

    def close(self) -> None:
        if not self._is_closed.is_set():
            self._is_closed.set()
            self._line.hang_up(_CANCELLED if any(s.is_unfinished for s in self._stages) else None)
            for thread in self._threads:
                thread.join(_WIND_UP_SECONDS)

    def _start(self, target: Callable[[], None]) -> Thread:
        from ray.exceptions import RayError

        def run() -> None:
            try:
                target()
            except RayError as error:
                self._news.put(ClusterError(f"Ray gave up: {str(error).strip().splitlines()[-1]}"))
            except Exception as error:
                self._news.put(error)

        (thread := Thread(target=run, daemon=True)).start()
        return thread

    def _serve(self) -> None:
        """Reply to the shifts, and tell the first step when there are more than it knows of."""
        dispatcher, resources = Dispatcher(self._stages, self._news.put), self._resources
        spare = 1 if is_own_ray() else _SPARE_SHIFTS
        calls: list[tuple[str, Any]] = []
        known: dict[str, int] = {}
        count_at = 0.0
        while not self._is_closed.is_set():
            if time.monotonic() >= count_at:
                workers = resources.workers or max(resources.capacity(), 1)
                count_at = time.monotonic() + _COUNT_WORKERS_EVERY_SECONDS
            reports = [(call, asked) for call, asked in calls if isinstance(asked, Report)]
            known |= {call: asked for call, asked in calls if not isinstance(asked, Report)}
            replies: dict[str, Any] = dispatcher.answer(reports, workers)
            dispatcher.open_shifts(workers, most=resources.workers or workers + spare)
            for call in [call for call in known if known[call] < dispatcher.opened]:
                replies[call] = dispatcher.opened
                del known[call]
            calls = self._line.exchange(replies, _POLL_SECONDS)

    def _watch(self) -> None:
        """Leaving this loop ends the execution, and the shifts that are still waiting for a CPU."""
        options = {"batch_size": None, "batch_format": "pyarrow", "prefetch_batches": 0}
        for batch in self._shifts.iter_batches(**options):
            for error in filter(None, batch["error"].to_pylist()):
                raise pickle.loads(error)
            if self._is_closed.is_set():
                return


def _shifts(shift: Shift) -> Any:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    start: Any = ray.data.from_items([0])
    context = start.context
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = -1  # Shifts are long. Their blocks show the progress.
    # These rows need next to no memory. Each must be a block of its own, and none held back.
    context.op_resource_reservation_enabled = False
    context.target_max_block_size = 1
    context.downstream_capacity_backpressure_ratio = None
    context._max_num_blocks_in_streaming_gen_buffer = None
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    opened = start.map_batches(
        _opened_shifts, fn_args=[shift.line], batch_size=None, num_cpus=0, label_selector=here
    )
    return opened.map(_work, fn_args=[shift], num_cpus=1, num_gpus=shift.resources.gpus_per_worker)


def _opened_shifts(_: object, line: Line) -> Iterator[dict[str, list[int]]]:
    """It counts from 0, so it gives the same rows if Ray has to start it again."""
    known = 0
    while opened := line.ask(known):
        yield from ({"shift": [number]} for number in range(known, opened))
        known = opened
    if opened is _CANCELLED:  # Only an error makes Ray Data cancel the shifts that are left.
        raise ClusterError("the run was stopped")


def _work(row: dict[str, Any], shift: Shift) -> dict[str, Any]:
    return shift(row)
