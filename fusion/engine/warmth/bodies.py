"""Warm bodies, and how well the visible shows them. Maps are arrays or tensors of cells."""

from typing import Any, NamedTuple

from fusion._support.curves import between, ramp
from fusion.engine.warmth.cells import Cells, Filters

_WIDEST = 13  # In cells. What is wider counts as background.
_FAINT_EDGE = (2.5 / 255) ** 2  # A squared step between pixels at half size.
_CLEAR_EDGE, _OF_INFRARED = (8 / 255) ** 2, 0.12  # What a visible edge must have to count half.
_ANY_DIRECTION = 0.3  # What a visible edge counts for, wherever it points.
_SHOWN, _NOT_SHOWN = 0.36, 0.18
_CLEARLY_DARKER = 0.35  # As a share of the body's contrast in the infrared.


class Bodies(NamedTuple):
    background: Any
    """The infrared without the warm bodies in it: its morphological opening."""
    agreement: Any
    """1 where both have a clear edge in one direction, -1 if they cross, 0 if either has none."""
    unseen: Any
    """From 0 where the visible shows the bodies nearby, to 1 where it does not."""
    blank: Any
    """1 where the visible has no edges at all there, as in smoke: `unseen` is then certain."""


def find_bodies(infrared: Cells, visible: Cells, filters: type[Filters] = Filters) -> Bodies:
    """A body is seen if the visible has its edges, or shows it as a dark figure.

    Darkness, smoke and glare leave no edges there, and foliage has edges that point anywhere.
    """

    def nearby(maps: Any) -> Any:
        return filters.mean(filters.mean(maps, 5), 5)

    coldest = -filters.largest(-infrared.level, _WIDEST)
    background = filters.mean(filters.largest(coldest, _WIDEST), 3)

    needed = visible.energy + _CLEAR_EDGE + _OF_INFRARED * infrared.energy
    aligned = infrared.diagonal * visible.diagonal + infrared.upright * visible.upright
    agreement = aligned / ((infrared.energy + _FAINT_EDGE) * needed)
    edges = nearby(infrared.energy) + _FAINT_EDGE / 4
    alike, any_edges = (
        nearby(infrared.energy * shown) / edges for shown in (agreement, visible.energy / needed)
    )
    edges_shown = between(alike, any_edges, _ANY_DIRECTION)

    heat = (infrared.level - background).clip(0, None)
    warmer, brighter = (cells.level - filters.mean(cells.level, 9) for cells in (infrared, visible))
    darker = nearby(-heat * warmer * brighter) / (nearby(heat * warmer * warmer) + 1e-5)
    unseen = ramp(edges_shown, _SHOWN, _NOT_SHOWN) * ramp(darker, _CLEARLY_DARKER, 0.05)
    return Bodies(background, agreement, unseen, ramp(any_edges, 0.5, 0.2))
