"""Errors of storage and of the cluster. Those of settings and input are in `fusion.errors`."""

from fusion.errors import NightfuseError


class StorageError(NightfuseError):
    """A location could not be listed, read or written. The next run may fare better."""


class ClusterError(NightfuseError):
    """Ray cannot be reached, lacks resources, or has a node that cannot do the work."""


def first_line(error: BaseException) -> str:
    """What another library's error says, fit for a one-line message."""
    lines = (getattr(error, "strerror", None) or str(error)).strip().splitlines()
    return lines[0] if lines else type(error).__name__
