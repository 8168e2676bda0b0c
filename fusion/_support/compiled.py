"""How the numerical kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from fusion._support.kernel_cache import own_cache

Function = TypeVar("Function", bound=Callable[..., object])

_kept_on_disk: list[Any] = []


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
        try:
            with own_cache():
                _kept_on_disk.append(compiled := numba.njit(cache=True, **options)(function))
            return compiled
        except RuntimeError:  # Neither the install nor the home folder can be written to.
            return numba.njit(**options)(function)

    return compile_function


def is_first_use() -> bool:
    """Whether none of the kernels that were imported is on disk yet, as after an install."""
    return not any(each._cache._cache_file._load_index() for each in _kept_on_disk)
