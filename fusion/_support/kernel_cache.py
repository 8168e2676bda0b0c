"""Where compiled kernels are kept, and for which code they hold.

numba checks only a kernel's own file, and so would keep machine code whose helpers have changed.
"""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (fusion[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _imported_by(module: Path) -> set[Path]:
    imported: set[Path] = set()
    for parent, names in _IMPORT.findall(module.read_text("utf-8")):
        place = _ROOT.joinpath(*parent.split("."))
        children = (place / f"{name}.py" for name in re.findall(r"\w+", names))
        candidates = (place.with_suffix(".py"), place / "__init__.py", *children)
        imported.update(filter(Path.is_file, candidates))
    return imported


@cache
def _code_digest(module: str) -> str:
    """Of a module, and of all of `fusion` that it imports, directly or not."""
    reached, waiting = set(), {Path(module)}
    while waiting:
        reached |= waiting
        waiting = set().union(*map(_imported_by, waiting)) - reached
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reached))).hexdigest()[:16]


class _ForThisCode(caching._SourceFileBackedLocatorMixin):
    _py_file: str

    def get_source_stamp(self) -> Any:
        return _code_digest(self._py_file)

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        """Not named after the install, so that all copies of the same code share it."""
        return f"nightfuse-{_code_digest(py_file)}"


class InChosenFolder(_ForThisCode, caching.UserProvidedCacheLocator):
    """In `$NUMBA_CACHE_DIR`."""


class BesideTheCode(_ForThisCode, caching.InTreeCacheLocator):
    """In `__pycache__`."""


class InHomeFolder(_ForThisCode, caching.UserWideCacheLocator):
    """In `~/.cache/numba`."""


class _InOurPlaces(caching.CompileResultCacheImpl):
    _locator_classes = (InChosenFolder, BesideTheCode, InHomeFolder)  # type: ignore[assignment]


class KernelCache(caching.FunctionCache):
    """In the first of those places that can be written to."""

    _impl_class = _InOurPlaces

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own first sets up its whole compiler, which takes each process 0.4 s."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    @property
    def is_empty(self) -> bool:
        return not self._cache_file._load_index()
