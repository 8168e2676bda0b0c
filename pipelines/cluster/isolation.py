"""Running work in a child process, so that a crash or a hang costs one item.

Ray Data retries a block whose worker died without end, or else drops all of its rows. A child
that lives as long as its Ray worker turns a segfault in a decoder into an ordinary error.
"""

import operator
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from multiprocessing.connection import Connection, Pipe
from typing import Any

from fusion._support.gpu import DEVICES_VARIABLE
from pipelines.cluster.scratch import use_own_scratch
from pipelines.errors import ClusterError
from pipelines.memory import starting_up

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS"), "1")
_WATCH_EVERY_SECONDS = 0.25


class CrashError(ClusterError):
    """The process that held the item died."""


class OverdueError(ClusterError):
    """The item took too long, and its process was ended."""


class Child:
    """A process that is started on first use, and again after it has died."""

    def __init__(self, output: int | None = None) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._gpus, self._output = "", output

    def use_gpus(self, names: str) -> None:
        """It sees only these, whatever the worker has inherited. CUDA reads them once."""
        if names != self._gpus:
            self.end()
        self._gpus = names

    def end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def ask(self, question: Callable[[], Any], timeout: float) -> Any:
        call = pickle.dumps(operator.call)
        return pickle.loads(self._call(call, pickle.dumps(question), timeout, lambda: False))

    def outcome(
        self, work: bytes, item: bytes, timeout: float, is_unwanted: Callable[[], bool]
    ) -> bytes:
        """`work(item)`, or the error that ended its process, all pickled. A crash gets a retry."""
        try:
            with suppress(CrashError):
                return self._call(work, item, timeout, is_unwanted)
            return self._call(work, item, timeout, is_unwanted)
        except (CrashError, OverdueError) as error:
            return pickle.dumps(error)

    def _call(
        self, pickled_function: bytes, item: bytes, timeout: float, is_unwanted: Callable[[], bool]
    ) -> bytes:
        """A function is unpickled once, however often it is sent."""
        if is_unwanted():
            raise ClusterError("the run was stopped")
        if self._process is None or self._process.poll() is not None:
            self._process = self._start()
        try:
            self._pipe.send((pickled_function, item))
            self._pipe.recv()  # It has started, and loaded the function: the item's time begins.
            deadline = time.monotonic() + timeout
            while not self._pipe.poll(min(timeout, _WATCH_EVERY_SECONDS)):
                if is_unwanted():
                    raise ClusterError("the run was stopped")
                if time.monotonic() >= deadline:
                    raise OverdueError(f"it was stopped after {timeout:g} s: see --timeout")
            return self._pipe.recv_bytes()
        except (EOFError, OSError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise CrashError(f"the process that worked on it died ({cause})") from None
        except BaseException:  # Its late answer must not be taken for the next item's.
            self.end()
            raise

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        command = f"from {__name__} import _serve; _serve({theirs.fileno()}, {os.getpid()})"
        own = {"PYTHONPATH": os.pathsep.join(sys.path), DEVICES_VARIABLE: self._gpus}
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-P", "-c", command],
                env=os.environ | _ONE_THREAD | own,
                pass_fds=[theirs.fileno()],
                stdout=self._output,
                stderr=self._output,
            )


def _serve(descriptor: int, parent: int) -> None:
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    use_own_scratch()
    pipe, unpickle = Connection(descriptor), lru_cache(maxsize=4)(pickle.loads)
    loading: Callable[[], AbstractContextManager[None]] = starting_up
    while True:
        try:
            pickled_function, item = pipe.recv()
        except (EOFError, OSError):  # Its parent is gone.
            return
        with loading():  # The first function brings the imports.
            function, item = unpickle(pickled_function), pickle.loads(item)
        loading = nullcontext
        pipe.send(None)
        pipe.send_bytes(pickle.dumps(function(item)))


def _exit_with(parent: int) -> None:
    """An orphan would go on to publish what no run records."""
    while os.getppid() == parent:
        time.sleep(_WATCH_EVERY_SECONDS)
    os._exit(1)
