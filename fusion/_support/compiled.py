"""How the numerical kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from fusion._support.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

_caches: list[KernelCache] = []


def kernel(
    *, reorder_sums: bool = False, inline: bool = False, allocates: bool = True
) -> Callable[[Function], Function]:
    """Compile a function with numba, for one thread, and keep the machine code on disk.

    `reorder_sums` lets the compiler vectorise reductions, at the price of their last bits.
    A kernel that never `allocates` an array is spared numba's reference counting.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if reorder_sums else False,
        "inline": "always" if inline else "never",
        "_nrt": allocates,
    }

    def compile_function(function: Function) -> Function:
        compiled = numba.njit(**options)(function)
        with suppress(RuntimeError):  # Neither the install nor the home folder can be written to.
            compiled._cache = cache = KernelCache(function)
            _caches.append(cache)
        return compiled

    return compile_function


def for_kernels(values: NDArray[Any]) -> NDArray[Any]:
    """Contiguous and read-only: each other kind of array would compile the kernels again."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def is_first_use() -> bool:
    """Whether none of the kernels that were imported is on disk yet, as after an install."""
    return all(cache.is_empty for cache in _caches)
