"""One kind of work, and the items that wait for it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_SECONDS = 4.0
"""A block takes Ray Data some milliseconds, so it holds this much work."""
_TRUSTED_SECONDS = 60.0  # So much timed work counts as much as the estimates do.


def a_block(item: object) -> float:
    return BLOCK_SECONDS


@dataclass(eq=False)
class Stage(Generic[Item, Result]):
    """Items are started in the order in which they were added."""

    work: Callable[[Item], Result]
    """It reports its own errors in its result."""
    unit: str
    give_up: Callable[[Item, Exception], Result] | None = None
    """The result of an item that keeps killing its process, or does not end. Else it has none."""
    seconds: Callable[[Item], float] = a_block
    """Estimates what an item takes."""
    until: float = math.inf
    """No item is started after this `time.time()`. Those that are left get no result."""
    total: int = field(default=0, init=False)
    done: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._queue: deque[Item] = deque()
        self._queued_seconds = 0.0
        self._timed = self._estimated = _TRUSTED_SECONDS

    @property
    def is_waiting(self) -> bool:
        return bool(self._queue) and time.time() < self.until

    @property
    def is_unfinished(self) -> bool:
        return self.is_waiting or self.done + len(self._queue) < self.total

    @property
    def waiting_seconds(self) -> float:
        return self._queued_seconds * self._timed / self._estimated if self.is_waiting else 0

    def add(self, items: Iterable[Item]) -> None:
        for item in items:
            self._queue.append(item)
            self._queued_seconds += self.seconds(item)
            self.total += 1

    def take(self, seconds: float) -> list[Item]:
        """The next items, until they fill that time. At least one must be waiting."""
        items: list[Item] = []
        rest = self._queued_seconds - seconds * self._estimated / self._timed
        while not items or (self._queue and self._queued_seconds > rest):
            items.append(self._queue.popleft())
            self._queued_seconds -= self.seconds(items[-1])
        return items

    def put_back(self, items: Sequence[Item]) -> None:
        self._queue.extendleft(reversed(items))
        self._queued_seconds += sum(map(self.seconds, items))

    def correct_estimates(self, items: Sequence[Item], seconds: float) -> None:
        """By what these items took: an estimate knows neither the method nor the machine."""
        self._estimated += sum(map(self.seconds, items))
        self._timed += seconds

    def finish(self, outcomes: Sequence[tuple[Item, Result | Exception]]) -> list[Result]:
        self.done += len(outcomes)
        results = []
        for item, outcome in outcomes:
            if not isinstance(outcome, Exception):
                results.append(outcome)
            elif self.give_up:
                results.append(self.give_up(item, outcome))
        return results


def next_stage(stages: Sequence[Stage]) -> Stage | None:
    """The last that has items waiting, so that what was begun is finished first."""
    return next((stage for stage in reversed(stages) if stage.is_waiting), None)


class Finished(NamedTuple):
    """A block's items, each with its result or with the error that ended its process."""

    stage: Stage
    outcomes: list[tuple[Any, Any]]
