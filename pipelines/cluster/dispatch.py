"""The driver's side of the shifts: who gets which block, and how many shifts to open."""

import math
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from pipelines.cluster.isolation import CrashError
from pipelines.cluster.shifts import LONGEST_BLOCK_SECONDS, Order, Report
from pipelines.cluster.stage import Finished, Stage, next_stage

_BLOCK_SECONDS = 4.0
_BLOCKS_A_SECOND = 100  # On a cluster that would ask for more, blocks are longer.
_LINGER_SECONDS = 2.0  # A shift without work waits so long for what other blocks may bring.
_STARTS_PER_BLOCK = 3


def block_seconds(workers: int, waiting_seconds: float) -> float:
    """Blocks grow with the cluster, and shrink toward the end so that workers finish together."""
    usual = min(max(_BLOCK_SECONDS, workers / _BLOCKS_A_SECOND), LONGEST_BLOCK_SECONDS * 2 / 3)
    return min(usual, max(waiting_seconds / (3 * workers), usual / 16))


@dataclass
class _Block:
    stage: int
    items: list[Any]
    number: int = 0
    starts: int = 0


class Dispatcher:
    """It knows nothing of Ray, and cuts each block only when a shift asks for one.

    Ray starts a shift again if its worker dies. The shift then asks as if it were new, which is
    how the loss of its block becomes known.
    """

    def __init__(self, stages: Sequence[Stage], deliver: Callable[[Finished], None]) -> None:
        self.opened = 0
        """Shifts so far. They are numbered from 0."""
        self._stages, self._deliver, self._numbers = stages, deliver, count()
        self._open: set[int] = set()
        self._held: dict[int, _Block] = {}
        self._idle: dict[int, tuple[str, float]] = {}
        """Each shift's call, and when it is sent home."""
        self._handed_back: deque[_Block] = deque()

    def answer(self, calls: Iterable[tuple[str, Report]], workers: int) -> dict[str, Order | None]:
        """Replies to these calls and to earlier ones. None ends a shift."""
        replies: dict[str, Order | None] = {}
        now = time.monotonic()
        for call, report in calls:
            if block := self._settle(report):
                replies[call] = self._order(report.shift, block)
            elif report.wants_more and report.shift in self._open:
                linger = 0 if report.block is None else _LINGER_SECONDS
                self._idle[report.shift] = call, now + linger
            else:
                self._open.discard(report.shift)
                replies[call] = None
        for shift, (call, until) in list(self._idle.items()):
            if block := self._next_block(workers):
                replies[call] = self._order(shift, block)
            elif now >= until:
                self._open.remove(shift)
                replies[call] = None
            else:
                continue
            del self._idle[shift]
        return replies

    def open_shifts(self, workers: int, most: int) -> None:
        """One for each block that is held or waiting, up to `most`."""
        seconds = sum(stage.waiting_seconds for stage in self._stages)
        size = block_seconds(workers, seconds)
        waiting = sum(stage.waiting for stage in self._stages)
        if waiting and size:
            waiting = min(waiting, max(1, math.ceil(seconds / size)))
        wanted = min(most, len(self._held) + len(self._handed_back) + waiting)
        while len(self._open) < wanted:
            self._open.add(self.opened)
            self.opened += 1

    def _settle(self, report: Report) -> _Block | None:
        """Take a shift's outcomes. Returns its block if it has yet to do that."""
        self._idle.pop(report.shift, None)
        if (block := self._held.pop(report.shift, None)) is None:
            return None
        if report.block == block.number:
            outcomes = list(map(pickle.loads, report.outcomes))
        elif report.block is not None:  # The order never reached it.
            block.starts -= 1
            return block
        elif block.starts < _STARTS_PER_BLOCK:
            return block
        else:
            error = CrashError("each Ray worker that took it died, perhaps for lack of memory")
            outcomes = [error] if len(block.items) == 1 else []
        size = max(len(outcomes), 1)
        for start in range(len(outcomes), len(block.items), size):
            self._handed_back.append(_Block(block.stage, block.items[start : start + size]))
        if outcomes:
            done = list(zip(block.items, outcomes, strict=False))
            self._deliver(Finished(self._stages[block.stage], done))
        return None

    def _next_block(self, workers: int) -> _Block | None:
        if self._handed_back:
            return self._handed_back.popleft()
        if stage := next_stage(self._stages):
            left = sum(each.waiting_seconds for each in self._stages)
            return _Block(self._stages.index(stage), stage.take(block_seconds(workers, left)))
        return None

    def _order(self, shift: int, block: _Block) -> Order:
        block.number, block.starts = next(self._numbers), block.starts + 1
        self._held[shift] = block
        return Order(block.number, block.stage, list(map(pickle.dumps, block.items)))
