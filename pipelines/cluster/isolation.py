"""Running work in a child process, so that a crash costs one item.

Ray Data retries a block whose worker died without end, or else drops all of its rows. A child
that lives as long as its Ray worker turns a segfault in a decoder into an ordinary error.
"""

import os
import pickle
import signal
import subprocess
import sys
from functools import lru_cache
from multiprocessing.connection import Connection, Pipe
from typing import Any

# Ray holds the BLAS libraries to a task's CPUs, but these would take every core.
_ONE_THREAD = {"OPENCV_FOR_THREADS_NUM": "1", "NUMBA_NUM_THREADS": "1"}


class CrashError(Exception):
    """The process that held the item died."""


class Child:
    """A process that is started on first use, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, pickled_function: bytes, item: Any) -> Any:
        """`function(item)`. The child unpickles a function once, however often it is sent."""
        if self._process is None or self._process.poll() is not None:
            self._process = self._start()
        try:
            self._pipe.send((pickled_function, item))
            return self._pipe.recv()
        except (EOFError, OSError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise CrashError(f"the process that worked on it died ({cause})") from None
        except BaseException:  # Its late answer must not be taken for the next item's.
            self._process.kill()
            self._process.wait()
            raise

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        command = f"from {__name__} import _serve; _serve({theirs.fileno()})"
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-P", "-c", command],
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
            )


def _serve(descriptor: int) -> None:
    pipe, unpickle = Connection(descriptor), lru_cache(maxsize=2)(pickle.loads)
    while True:
        try:
            pickled_function, item = pipe.recv()
        except (EOFError, OSError):  # The Ray worker is gone.
            return
        pipe.send(unpickle(pickled_function)(item))
