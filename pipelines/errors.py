"""Errors of archives, storage and the cluster. The others are in `fusion.errors`."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from fusion._support.urls import without_secrets
from fusion.errors import InputError, NightfuseError, SettingsError

_FULL_BUCKET = ("StorageFull", "QuotaExceeded", "InsufficientStorage")


class TablesNeededError(SettingsError):
    """Its arguments are the cause, and then the lines to paste into a config file."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class StorageError(NightfuseError):
    """A location could not be listed, read or written. The next run may fare better."""


class MissingError(StorageError):
    """The file is not there."""


class ChangedError(StorageError):
    """The file is not the version that was expected."""


class FullError(StorageError):
    """The location has no room left."""


class LongNameError(StorageError, InputError):
    """No file can have this name, tonight or any other night."""


class DamagedTileError(StorageError):
    def __str__(self) -> str:
        return "a staged tile is damaged; the next run makes it again"


class UnfinishedError(StorageError):
    """A recorder is still writing the file."""


class ForeignFileError(StorageError):
    """The output holds what a later release, another program or another input put there."""


class LeaseError(StorageError):
    """Another run is writing to the output."""


class ClusterError(NightfuseError):
    """Ray cannot be reached, lacks resources, or has a node that cannot do the work."""


class DamagedFileError(InputError):
    """Bad input whose message names the file already."""


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put whatever a decoder raises down to the file. They meet damage with all kinds of errors."""
    try:
        yield
    except (DamagedFileError, StorageError, MemoryError):
        raise
    except Exception as error:
        if is_full(error):
            raise
        raise DamagedFileError(f"{name}: {first_line(error)}") from error


def is_full(error: BaseException) -> bool:
    """Whether the system or an S3 server refused a write for lack of room."""
    said = f"{error} {error.__cause__}" if isinstance(error, OSError) else ""
    no_room = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    return no_room or any(code in said for code in _FULL_BUCKET)


def describe(error: BaseException) -> str:
    """Any error in one line. One that was not written for users gets its type."""
    if is_full(error):  # A store would have named itself.
        return f"the scratch disk of {tempfile.gettempdir()} is full: enlarge it, or set $TMPDIR"
    is_ours = isinstance(error, NightfuseError)
    return str(error) if is_ours else f"{type(error).__name__}: {first_line(error)}"


def first_line(error: BaseException) -> str:
    """What another library's error says, fit for a one-line message."""
    lines = (getattr(error, "strerror", None) or str(error)).strip().splitlines()
    return without_secrets(lines[0]) if lines else type(error).__name__
