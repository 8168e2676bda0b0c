"""Where compiled kernels are kept, and for which code they hold.

numba checks only a kernel's own file, and so would keep machine code whose helpers have changed.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, config


@cache
def _code_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class _ForThisCode(caching._SourceFileBackedLocatorMixin):
    def get_source_stamp(self) -> Any:
        return super().get_source_stamp(), _code_digest()

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        """Not named after the install, so that all copies of the same code share it."""
        return f"nightfuse-{_code_digest()}/{Path(py_file).parent.name}"


class InChosenFolder(_ForThisCode, caching.UserProvidedCacheLocator):
    """In `$NUMBA_CACHE_DIR`."""


class BesideTheCode(_ForThisCode, caching.InTreeCacheLocator):
    """In `__pycache__`."""


class InHomeFolder(_ForThisCode, caching.UserWideCacheLocator):
    """In `~/.cache/numba`."""


@contextmanager
def own_cache() -> Iterator[None]:
    """Kernels that are declared within it use the first of those places that can be written to."""
    settings, places = vars(config), (InChosenFolder, BesideTheCode, InHomeFolder)
    usual = settings["CACHE_LOCATOR_CLASSES"]
    settings["CACHE_LOCATOR_CLASSES"] = ",".join(f"{__name__}.{p.__name__}" for p in places)
    try:
        yield
    finally:
        settings["CACHE_LOCATOR_CLASSES"] = usual
