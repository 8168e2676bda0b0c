"""Keeping Python's garbage collector, and the C library's allocator, from wasting time."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # The parameters of mallopt(3).
_REUSING = (
    (_TRIM_THRESHOLD, 128 * 2**20),
    (_MMAP_THRESHOLD, 32 * 2**20),
    (_MMAP_THRESHOLD, 64 * 2**20),  # Before 2.35 glibc refuses this, and keeps the last.
    (_ARENA_MAX, 1),
)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Searching millions of new tuples for cycles would take up to a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def starting_up() -> Iterator[None]:
    """Around the imports of a process that is ours alone. Modules last, so none is searched again.

    From then on, freed arrays serve the next ones. glibc would hand each back to the kernel, which
    takes longer to clear its pages than most steps take to fill them.
    """
    os.environ.setdefault(
        "OPENBLAS_THREAD_TIMEOUT", "4"
    )  # Its idle threads sleep, and do not spin.
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in _REUSING:
            ctypes.CDLL(None).mallopt(parameter, value)
    with collector_paused():
        yield
        gc.freeze()
    atexit.register(gc.freeze)
