"""Doing the same work for many items: on Ray Data, or on this machine. Knows nothing of scenes."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any

from pipelines.cluster.stage import Finished, Item, Result, Stage, a_block, next_stage
from pipelines.errors import ClusterError

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""From a total and its unit, to a function that is told how many more are done."""

_MOST_LOCAL_WORKERS = 4  # Each holds a tile.
_stop: ContextVar[Event] = ContextVar("stop")


def no_progress(total: int, unit: str) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda count: None)


class Cluster(ABC):
    def __init__(self, progress: Progress = no_progress) -> None:
        self._progress = progress

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        unit: str,
        give_up: Callable[[Item, Exception], Result] | None = None,
        seconds: Callable[[Item], float] = a_block,
        until: float = math.inf,
    ) -> Iterator[list[Result]]:
        """Yield the items' results, a block at a time, as they finish. See `Stage`."""
        stage = Stage(work, unit, give_up, seconds, until)
        stage.add(items)
        return (results for _, results in self.run(stage))

    def run(self, *stages: Stage) -> Iterator[tuple[Stage, list[Any]]]:
        """Yield results with their stage, a block at a time, as they finish.

        On seeing a stage's results, the caller may add items to the stages after it. Those go
        before what waits in earlier stages. Progress is shown for one stage after another.
        """
        if not any(stage.is_unfinished for stage in stages):
            return
        blocks = self._blocks(stages)
        for shown in stages:
            with ExitStack() as stack:
                if shown.total:
                    advance = stack.enter_context(self._progress(shown.total, shown.unit))
                    if shown.done:
                        advance(shown.done)
                while shown.is_unfinished and (finished := next(blocks, None)):
                    stage, outcomes = finished
                    yield stage, stage.finish(outcomes)
                    if stage is shown:
                        advance(len(outcomes))
        next(blocks, None)  # Lets it wind up.

    @abstractmethod
    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        """Goes on for as long as a stage is unfinished."""


class LocalCluster(Cluster):
    """The twin that works in this process: one item after another, in their order."""

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        while stage := next_stage(stages):
            yield Finished(stage, [(item, stage.work(item)) for item in stage.take(0)])


class ThreadCluster(Cluster):
    """Threads of this process, for work that leaves Python's lock to compiled code."""

    def __init__(self, progress: Progress = no_progress, workers: int | None = None) -> None:
        super().__init__(progress)
        self._workers, self._stopped = workers or local_workers(), Event()

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        running: dict[Future[Any], tuple[Stage, Any]] = {}
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                while (stage := next_stage(stages)) or running:
                    if stage and len(running) < self._workers:
                        begun = stage, stage.take(0)[0]
                        # rasterio keeps its open files in the context.
                        running[pool.submit(copy_context().run, self._outcome, *begun)] = begun
                    else:
                        stage, item = running.pop(future := next(as_completed(running)))
                        yield Finished(stage, [(item, future.result())])
            except BaseException:
                self._stopped.set()
                raise

    def _outcome(self, stage: Stage, item: Any) -> Any:
        _stop.set(self._stopped)
        return stage.work(item)


def require_wanted() -> None:
    """For long work to call now and then, since nothing else can end a thread."""
    if (stop := _stop.get(None)) and stop.is_set():
        raise ClusterError("the run was stopped")


def local_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_LOCAL_WORKERS)
