"""What the checks can find."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any


class Doubt(StrEnum):
    """A reason not to trust a result. Tables store these codes, so they never change."""

    MISALIGNED = "misaligned"
    UNRELATED = "unrelated"
    BLANK_SOURCE = "blank-source"
    CLIPPED = "clipped"
    NO_DETAIL = "no-detail"
    FROZEN = "frozen"
    OUT_OF_SYNC = "out-of-sync"
    INCOMPLETE = "incomplete"

    @property
    def meaning(self) -> str:
        return _ADVICE[self][0]

    @property
    def cure(self) -> str:
        return _ADVICE[self][1]


_ADVICE = {
    Doubt.MISALIGNED: (
        "the sources do not line up",
        "for a thermal pair, click matching points in the report; for a stack, see that its frames "
        "belong together; on a map, check each file's georeference",
    ),
    Doubt.UNRELATED: (
        "the sources do not seem to show the same scene",
        "see that the right files are paired; if a thermal pair is right, click matching points "
        "in the report",
    ),
    Doubt.BLANK_SOURCE: ("a source shows nothing", "look at the sensor, or fetch its file again"),
    Doubt.CLIPPED: (
        "much of a source lies outside its range",
        "use --refresh-cameras, or give a wider --range",
    ),
    Doubt.NO_DETAIL: (
        "the result shows no more than one source does",
        "see that the sources differ and are sharp, or try another --method",
    ),
    Doubt.FROZEN: ("a source repeats the same frame", "restart the camera or its recorder"),
    Doubt.OUT_OF_SYNC: (
        "the clips are not in step",
        "set the cameras' clocks, or give their difference in seconds as clock_offset",
    ),
    Doubt.INCOMPLETE: (
        "frames, bands or a part of a source are missing",
        "fetch what is missing; if fill is not tagged, name it with --nodata",
    ),
}


@dataclass(frozen=True)
class Health:
    doubts: frozenset[Doubt] = frozenset()
    offset_px: float | None = None
    """The misalignment that remains, in pixels of the result; None when it cannot be told."""
    valid_fraction: float = 1.0
    """The share of the result that has data."""
    pixel_hashes: tuple[int, ...] = ()
    """Of the sources of a still, by which a later one is known to be frozen."""
    moved_px: float | None = None
    """The largest offset that the method found and corrected; None if it looks for none."""

    def doubting(self, more: Iterable[Doubt]) -> "Health":
        return replace(self, doubts=self.doubts.union(more))

    @property
    def columns(self) -> dict[str, Any]:
        """As plain values, under the names that they have in the table."""
        return {
            "doubts": codes_of(self.doubts),
            "offset_px": self.offset_px,
            "valid_fraction": self.valid_fraction,
        }


def codes_of(doubts: Iterable[str]) -> list[str]:
    """Each once, and always in the same order."""
    found = set(doubts)
    return [doubt.value for doubt in Doubt if doubt in found]
