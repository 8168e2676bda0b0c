"""One kind of work, and the items that wait for it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def alone(item: object) -> float:
    """An estimate, in seconds, that gives each item a block of its own."""
    return 60.0


@dataclass(eq=False)
class Stage(Generic[Item, Result]):
    """One thread may take items while another adds and finishes them."""

    work: Callable[[Item], Result]
    """It reports its own errors in its result."""
    unit: str
    give_up: Callable[[Item, Exception], Result] | None = None
    """The result of an item that keeps killing its process, or does not end. Else it has none."""
    seconds: Callable[[Item], float] = alone
    """Estimates what an item takes."""
    total: int = field(default=0, init=False)
    done: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._queue: deque[tuple[Item, float]] = deque()
        self._seconds_added = self._seconds_taken = 0.0

    @property
    def is_unfinished(self) -> bool:
        return self.done < self.total

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @property
    def waiting_seconds(self) -> float:
        return self._seconds_added - self._seconds_taken

    def add(self, items: Iterable[Item]) -> None:
        priced = [(item, self.seconds(item)) for item in items]
        self.total += len(priced)
        self._seconds_added += sum(seconds for _, seconds in priced)
        self._queue += priced

    def take(self, seconds: float) -> list[Item]:
        """The next items, until they fill that time. At least one must be waiting."""
        items: list[Item] = []
        until = self._seconds_taken + seconds
        while not items or (self._queue and self._seconds_taken < until):
            item, cost = self._queue.popleft()
            items.append(item)
            self._seconds_taken += cost
        return items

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
    return next((stage for stage in reversed(stages) if stage.waiting), None)


class Finished(NamedTuple):
    """A block's items, each with its result or with the error that ended its process."""

    stage: Stage
    outcomes: list[tuple[Any, Any]]
