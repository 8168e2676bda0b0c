"""Colours that come from the infrared, and not from the visible: a tint, or a palette."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Bytes, Floats


class Chroma(NamedTuple):
    """A video frame's Cb and Cr."""

    blue: Bytes
    red: Bytes
    from_rgb: Floats
    """(2, 3): what red, green and blue from 0 to 1 add to their middle level, 128."""


class Colouring(Protocol):
    def halo_with(self, halo: float) -> float:
        """The halo of the coloured result, given that of its luminance."""

    def applied(self, image: NDArray[Any], infrared: NDArray[Any], fused: NDArray[Any]) -> Any:
        """A grey or RGB result as RGB, given its luminance. All are floats, or all 8-bit levels.

        It may change `image`.
        """

    def on_frame(
        self, infrared: Bytes, usual: Bytes | None, fused: Bytes, chroma: Chroma
    ) -> Chroma:
        """From the infrared at a reduced size, and the levels that it always has, if known."""


def rgb_to_chroma(red: float, blue: float, levels: int) -> Floats:
    """For `Chroma`, from those bands' shares in luminance, and the levels that a plane spans."""
    luminance = np.array([red, 1 - red - blue, blue])
    differences = (np.eye(3)[[2, 0]] - luminance) / [[2 - 2 * blue], [2 - 2 * red]]
    return (levels * differences).astype(np.float32)
