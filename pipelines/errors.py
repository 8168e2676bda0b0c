"""Errors of storage and of the cluster. Those of settings and input are in `fusion.errors`."""

from collections.abc import Iterator
from contextlib import contextmanager

from fusion.errors import InputError, NightfuseError


class StorageError(NightfuseError):
    """A location could not be listed, read or written. The next run may fare better."""


class MissingError(StorageError):
    """The file is not there."""


class ChangedError(StorageError):
    """The file is not the version that was expected."""


class ForeignFileError(StorageError):
    """The output holds a file of a later release or of another program, and is left untouched."""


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
        raise DamagedFileError(f"{name}: {first_line(error)}") from error


def describe(error: BaseException) -> str:
    """Any error in one line. One that was not written for users gets its type."""
    is_ours = isinstance(error, NightfuseError)
    return str(error) if is_ours else f"{type(error).__name__}: {first_line(error)}"


def first_line(error: BaseException) -> str:
    """What another library's error says, fit for a one-line message."""
    lines = (getattr(error, "strerror", None) or str(error)).strip().splitlines()
    return lines[0] if lines else type(error).__name__
