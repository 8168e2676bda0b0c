"""Doing the same work for many items: on Ray Data, or in this process. Knows nothing of scenes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""From a total and its unit, to a function that is told how many more are done."""

_MOST_THREADS = 4  # Each holds a tile.
_ALONE = 60.0  # An estimate, in seconds, that gives an item a block of its own.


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
        seconds: Callable[[Item], float] = lambda _: _ALONE,
    ) -> Iterator[list[Result]]:
        """Yield the items' results, a block at a time, as they finish.

        `work` reports its own errors in its result. `give_up` gives the result of an item that
        keeps killing its process, or does not end; without it, such an item has none.
        `seconds` estimates what an item takes.
        """
        if items:
            with self._progress(len(items), unit) as advance:
                for block in self._blocks(work, items, seconds):
                    results = []
                    for item, outcome in block:
                        if not isinstance(outcome, Exception):
                            results.append(outcome)
                        elif give_up:
                            results.append(give_up(item, outcome))
                    yield results
                    advance(len(block))

    @abstractmethod
    def _blocks(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        seconds: Callable[[Item], float],
    ) -> Iterator[list[tuple[Item, Result | Exception]]]: ...


class LocalCluster(Cluster):
    """The twin that works in this process: one item after another, in their order."""

    def _blocks(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        seconds: Callable[[Item], float],
    ) -> Iterator[list[tuple[Item, Result | Exception]]]:
        return ([(item, work(item))] for item in items)


class ThreadCluster(Cluster):
    """Threads of this process, for work that leaves Python's lock to compiled code."""

    def _blocks(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        seconds: Callable[[Item], float],
    ) -> Iterator[list[tuple[Item, Result | Exception]]]:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            # rasterio keeps its open files in the context.
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            for item, future in zip(items, futures, strict=True):
                yield [(item, future.result())]
        finally:
            pool.shutdown(cancel_futures=True)
