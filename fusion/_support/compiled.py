"""How the numerical kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from fusion._support.kernel_cache import own_cache

Function = TypeVar("Function", bound=Callable[..., object])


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
                return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the install nor the home folder can be written to.
            return numba.njit(**options)(function)

    return compile_function
