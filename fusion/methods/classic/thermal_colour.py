"""The picture of an inspection camera: heat as colour, with the photograph's edges drawn in."""

from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion._support.arrays import Bytes, Floats
from fusion.engine.colour import luminance, relight
from fusion.engine.colouring import Chroma
from fusion.engine.video.planes import resized
from fusion.method import Method, Plane, Sample, Window
from fusion.sources.palettes import colours_of

_CURVES = {"ironbow": "flir-iron", "rainbow": "turbo", "white-hot": "gray"}
_ROWS_PER_SIGMA, _SIGMAS = 320, (1.0, 8.0)
_DARK = np.float32(0.15)
_STRONGEST_EDGE = np.float32(0.3)


class Paint(NamedTuple):
    """The `Colouring` of a palette."""

    colours: Floats
    """(256, 3), from cold to hot."""

    def of(self, infrared: Floats) -> Floats:
        return self.colours.take(np.rint(255 * infrared).astype(np.uint8), axis=0)

    def halo_with(self, halo: float) -> float:
        return halo

    def applied(self, image: NDArray[Any], infrared: Floats, fused: Floats) -> Floats:
        return relight(self.of(infrared), fused)

    def on_frame(
        self, infrared: Bytes, usual: Bytes | None, fused: Bytes, chroma: Chroma
    ) -> Chroma:
        tables = np.rint(128 + chroma.from_rgb @ self.colours.T).clip(0, 255).astype(np.uint8)
        heat = resized(infrared, chroma.blue.shape, cv2.INTER_LINEAR)
        return chroma._replace(blue=tables[0][heat], red=tables[1][heat])


class ThermalColour(Method):
    """The infrared in a palette, with the visible's edges, as inspection cameras draw it."""

    class Settings(Method.Settings):
        colours: Literal["ironbow", "rainbow", "white-hot", "inferno", "viridis"] = Field(
            "ironbow", description="the palette: ironbow, rainbow, white-hot, inferno or viridis"
        )
        edges: float = Field(1, ge=0, le=4, description="how strongly the visible's edges show")

    tasks = ("infrared-visible",)
    paints = is_thread_safe = True

    def colouring(self, context: Any) -> Paint:
        return Paint(colours_of(_CURVES.get(self.settings.colours, self.settings.colours)))

    def survey(self, sample: Sample) -> float:
        """The width of an edge, so that a large photograph's show as a small one's do."""
        return float(np.clip(min(sample.shape) / _ROWS_PER_SIGMA, *_SIGMAS))

    def halo_for(self, context: float) -> float:
        return 4 * context + 1

    def fuse(self, window: Window, context: float) -> Plane:
        infrared, visible = window.planes
        smooth = cv2.GaussianBlur(visible, (0, 0), context)
        # Relative to the light there, so that edges in shadow show too.
        detail = self.settings.edges * (visible - smooth) / (smooth.clip(0, None) + _DARK)
        edges = _STRONGEST_EDGE * np.tanh(detail / _STRONGEST_EDGE)
        return (luminance(self.colouring(context).of(infrared)) + edges).clip(0, 1)
