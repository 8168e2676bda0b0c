"""Doing the same work for many items: on Ray Data, or in this process. Knows nothing of scenes."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from typing import Any

from pipelines.cluster.stage import Finished, Item, Result, Stage, a_block, next_stage

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""From a total and its unit, to a function that is told how many more are done."""

_MOST_THREADS = 4  # Each holds a tile.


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
    ) -> Iterator[list[Result]]:
        """Yield the items' results, a block at a time, as they finish. See `Stage`."""
        stage = Stage(work, unit, give_up, seconds)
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

    def _blocks(self, stages: Sequence[Stage]) -> Iterator[Finished]:
        pool = ThreadPoolExecutor(min(_usable_cores(), _MOST_THREADS))
        try:
            while stage := next_stage(stages):
                items = stage.take(math.inf)
                # rasterio keeps its open files in the context.
                futures = [pool.submit(copy_context().run, stage.work, item) for item in items]
                for item, future in zip(items, futures, strict=True):
                    yield Finished(stage, [(item, future.result())])
        finally:
            pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
