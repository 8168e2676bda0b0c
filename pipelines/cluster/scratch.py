"""Scratch folders on a node that do not outlive killed processes for long."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "nightfuse-scratch-"


def use_own_scratch() -> None:
    """Give this process a folder for its temporary files, and remove those of dead processes.

    A folder is locked for as long as its process lives, however that ends.
    """
    root = Path(tempfile.gettempdir())
    for folder in root.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            descriptor = _lock(folder)
            shutil.rmtree(folder, ignore_errors=True)
            os.close(descriptor)
    with suppress(OSError):  # On a full disk, each scene will say so.
        unnamed = Path(tempfile.mkdtemp())
        _lock(unnamed)
        tempfile.tempdir = str(unnamed.rename(root / f"{_PREFIX}{unnamed.name}"))


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
