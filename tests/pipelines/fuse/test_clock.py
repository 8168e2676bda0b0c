import time

import numba

from pipelines.fuse.clock import working_time


def test_no_method_is_charged_for_compiling_a_kernel():
    kernel = numba.njit(lambda value: value + 1)
    began, began_work = time.perf_counter(), working_time()

    kernel(1)

    assert 0 <= working_time() - began_work < (time.perf_counter() - began) / 2
