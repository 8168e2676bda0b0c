"""A line on which workers ask the driver. Ray lets them call an actor, but not the driver."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_MOST_CALLERS = 1_000_000  # Each waits in a call of its own, and Ray's default is 1,000.


class Relay:
    """It keeps only calls that are under way, and Ray repeats those if it dies."""

    def __init__(self) -> None:
        self._questions: dict[str, asyncio.Queue[tuple[str, Any]]] = defaultdict(asyncio.Queue)
        self._replies: dict[str, dict[str, asyncio.Future[Any]]] = defaultdict(dict)
        self._farewells: dict[str, Any] = {}
        self._ends: dict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def ask(self, line: str, question: Any) -> Any:
        if line in self._farewells:
            return self._farewells[line]
        call = secrets.token_hex(8)
        reply = self._replies[line][call] = asyncio.get_running_loop().create_future()
        self._questions[line].put_nowait((call, question))
        return await reply

    async def exchange(
        self, line: str, replies: Mapping[str, Any], seconds: float
    ) -> list[tuple[str, Any]]:
        for call, reply in replies.items():
            if (waiting := self._replies[line].pop(call, None)) and not waiting.done():
                waiting.set_result(reply)
        queue, questions = self._questions[line], []
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                questions.append(await queue.get())
        return questions + [queue.get_nowait() for _ in range(queue.qsize())]

    async def wait_for_end(self, line: str) -> None:
        await self._ends[line].wait()

    async def hang_up(self, line: str, farewell: Any) -> None:
        self._farewells[line] = farewell
        self._ends[line].set()
        await self.exchange(line, dict.fromkeys(self._replies[line], farewell), 0)
        del self._questions[line], self._replies[line]


def _relay() -> Any:
    import ray

    context = ray.get_runtime_context()
    return _relay_on(context.get_node_id(), context.get_job_id())


@lru_cache(maxsize=1)
def _relay_on(node: str, job: str) -> Any:
    """One for each job, on the driver's node, which is the one that cannot be lost alone."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(node, soft=True)
    lasting = {"max_restarts": -1, "max_task_retries": -1, "max_concurrency": _MOST_CALLERS}
    quiet: dict[str, Any] = {"enable_task_events": False}  # Its calls would flood Ray's records.
    relay = ray.remote(**quiet)(Relay)
    return relay.options(num_cpus=0, scheduling_strategy=here, **lasting).remote()


@dataclass(frozen=True)
class Line:
    """A question may arrive twice, and a reply may be lost: the question then comes again."""

    relay: Any = field(default_factory=_relay)
    name: str = field(default_factory=lambda: secrets.token_hex(8))

    def ask(self, question: Any) -> Any:
        # `ray.get` would lend this CPU to another task, and the node would take too many.
        return self.relay.ask.remote(self.name, question).future().result()

    def exchange(self, replies: Mapping[str, Any], seconds: float) -> list[tuple[str, Any]]:
        """Reply to earlier calls, and wait so long for new ones, each with its question."""
        import ray

        return ray.get(self.relay.exchange.remote(self.name, replies, seconds))

    def hang_up(self, farewell: Any) -> None:
        """From now on, this is the reply to every question."""
        self.relay.hang_up.remote(self.name, farewell)

    def is_hung_up(self) -> bool:
        return _end_of(self).done()


@lru_cache(maxsize=1)
def _end_of(line: Line) -> Future[None]:
    """One call that stays open costs the relay less than being asked again and again."""
    return line.relay.wait_for_end.remote(line.name).future()
