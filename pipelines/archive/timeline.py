"""What a listing tells of the times of a scene's clips."""

from typing import NamedTuple

NO_PARTNER = "frames have no partner in time"
"""In the warnings of a result that a late segment may complete."""


class Timeline(NamedTuple):
    """The leading clip is the last of a scene's files. The other segments may cover it."""

    starts: tuple[float, ...]
    """Of those segments: seconds after the leading clip's start, by their own sensor's clock."""
    is_latest: bool = False
    """Whether the leading sensor has no later segment, and so may still be writing this one."""
    has_latest_other: bool = False
    """The same, of the last of the other sensor's."""
