"""Working in child processes of this one, for jobs that are over before Ray would have started."""

import pickle
import subprocess
from functools import cache
from typing import Any, Self

from pipelines.cluster import Progress, ThreadCluster, no_progress
from pipelines.cluster.isolation import Child
from pipelines.cluster.nodes import Guard
from pipelines.cluster.session import Resources
from pipelines.cluster.stage import Stage


class ProcessCluster(ThreadCluster):
    """Each thread hands its item to a child, as a Ray worker does. They end with the `with`."""

    def __init__(
        self, resources: Resources, fence: Guard | None = None, progress: Progress = no_progress
    ) -> None:
        super().__init__(progress, resources.workers)
        self._timeout, self._fence = resources.timeout_seconds, fence
        self._children = [Child(output=subprocess.DEVNULL) for _ in range(self._workers)]
        self._idle = self._children.copy()
        self._pickled_work = cache(lambda stage: pickle.dumps(stage.work))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        for child in self._children:
            child.end()

    def _outcome(self, stage: Stage, item: Any) -> Any:
        if self._fence:
            self._fence.require()
        work, row, child = self._pickled_work(stage), pickle.dumps(item), self._idle.pop()
        try:
            return pickle.loads(child.outcome(work, row, self._timeout, self._stopped.is_set))
        finally:
            self._idle.append(child)
