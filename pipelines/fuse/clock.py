"""The clock by which methods are timed."""

import time

from numba.core import event

_loading = event.TimingListener()
event.register("numba:compiler_lock", _loading)


def working_time() -> float:
    """In seconds. It stands still while kernels are compiled or loaded.

    The first method of each process would otherwise pay for those of all.
    """
    return time.perf_counter() - (_loading.duration if _loading.done else 0)
