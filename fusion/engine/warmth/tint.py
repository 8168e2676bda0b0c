"""An orange tint on warm bodies, which gives them the contrast that luminance has no room for.

An *amount* of it is a contrast, in shares of white: 0.1 is about 10 units of CIE Lab.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Bytes, Floats
from fusion._support.compiled import for_kernels, kernel
from fusion._support.curves import Curve, between, ramp
from fusion.engine.colouring import Chroma, Colouring
from fusion.engine.video.changes import changed, shrunk
from fusion.engine.video.planes import resized
from fusion.engine.warmth.cells import Filters, enlarge_row, halved
from fusion.engine.warmth.heat import EDGE, REACH, RING_REACH, Ground, Heat
from fusion.engine.warmth.light import Light

RED, GREEN, BLUE = np.float32(0.52), np.float32(-0.13), np.float32(-0.7)
"""What an amount of 1 adds to each band. It leaves the luminance as it is."""

_PAST_RED = 2.34, -1, -1
"""What `_add_orange` does where red has no room, as a change that leaves a frame's luma alone."""

_LEVEL = np.float32(1 / 255)
_ZERO, _ONE, _HALF = np.float32(0), np.float32(1), np.float32(0.5)
_MOST, _STEEPNESS = np.float32(0.6), np.float32(1 / EDGE)
_ENOUGH_LIGHT, _ENOUGH_DARK = 0.72, 0.9
"""Shares of the infrared's contrast. A figure that keeps so much in luminance needs no tint."""
_MID_GREY = 0.4
_AS_USUAL = 12  # In 8-bit levels.
_FAINTEST_MARK, _FULL_MARK = 1.2, 4.0


class Tint(NamedTuple):
    """The `Colouring` of warm bodies."""

    ground: Ground
    strength: float = 1.0
    hottest: float | None = None
    """The infrared's highest level, if all bodies are to be marked, and those near it most."""

    @classmethod
    def for_light(cls, light: Light) -> "Tint | None":
        """None where the visible is grey, since the result then stays so."""
        ground = Ground.around(light.infrared_mean, light.infrared_spread)
        return cls(Ground(*map(float, ground)), float(light.colour)) if light.colour else None

    @classmethod
    def marking(cls, infrared: Floats) -> "Tint":
        """The stronger form, from a sample of the scene's infrared."""
        coldest, hottest = map(float, Ground.around(infrared.mean(), infrared.std()))
        highest = max(float(infrared.max()), coldest + 0.4, min(hottest, 1))
        return cls(Ground(coldest, (coldest + min(hottest, 1)) / 2), hottest=highest)

    def beside(self, own: Colouring | None) -> "Tint":
        """These marks, with what a method's `own` tint would give the fainter bodies."""
        return self._replace(strength=own.strength if isinstance(own, Tint) else 0)

    def amounts(self, infrared: Floats, fused: Floats, orangeness: Floats) -> Floats:
        """At half size, as `infrared` is. The result's luminance and colour are quarters."""
        heat = Heat(Filters.halved(infrared), self.ground)
        around = heat.around(fused, _MID_GREY)
        has = heat.share_of(heat.inside(fused) - around)
        has = np.where(abs(has) < abs(whole := heat.over_bodies(has)), has, whole)
        # The eye makes little of light on light, so the hottest things get more colour there.
        hottest = min(self.ground.hottest, 0.9)
        level = heat.background + heat.peak
        pale = ramp(around, 0.38, 0.62) * ramp(level, hottest - 0.15, hottest)
        pale *= ramp(heat.rise, 0.4, 0.3)  # A large rise is plain enough as it is.
        has = np.maximum(has * (1 - pale / 2) / _ENOUGH_LIGHT, -has / _ENOUGH_DARK)
        needs = (0.9 + 0.7 * pale + 0.5 * heat.smallness) * np.sqrt((1 - has * has).clip(0, None))
        # Blue clothes, or a brick wall behind, would cancel a tint that took no notice of them.
        own = heat.share_of(heat.inside(orangeness) - heat.around(orangeness, 0))
        gain = self.strength * (needs - own).clip(0, 2) * ramp(needs, 0, 0.3)
        if self.hottest:
            rank = ramp(level, hottest, self.hottest)
            mark = between(_FAINTEST_MARK, _FULL_MARK, rank * rank) * ramp(heat.peak, 0.13, 0.25)
            gain = np.maximum(gain, mark)
        start = heat.background - 0.04 * heat.smallness
        maps = (Filters.doubled(cells, fused) for cells in (heat.threshold, start, gain))
        amounts = np.empty(infrared.shape, np.float32)
        _fill_amounts(for_kernels(infrared), tuple(map(for_kernels, maps)), amounts)
        return amounts

    def halo_with(self, halo: float) -> float:
        return max(halo + RING_REACH, REACH)

    def on_frame(
        self, infrared: Bytes, usual: Bytes | None, fused: Bytes, chroma: Chroma
    ) -> Chroma:
        news = None if usual is None else cv2.subtract(infrared, usual)
        if news is not None and news.max() <= _AS_USUAL:
            return chroma
        grey = shrunk(fused, infrared.shape) * _LEVEL
        quarters = Filters.halved(grey)
        blue, red = (resized(each, quarters.shape, cv2.INTER_LINEAR) for each in chroma[:2])
        colour = _orangeness(1.4 * _LEVEL * red, 1.77 * _LEVEL * blue)
        amounts = self.amounts(infrared * _LEVEL, quarters, colour)
        if news is not None:
            amounts *= ramp(news.astype(np.float32), _AS_USUAL, 2 * _AS_USUAL)
        if not amounts.any():
            return chroma
        over = cv2.addWeighted(amounts, float(RED), grey, 1, -1).clip(0, None)

        def tinted(plane: Bytes, from_rgb: Floats) -> Bytes:
            usual, past = (float(from_rgb @ each) for each in ((RED, GREEN, BLUE), _PAST_RED))
            return changed(plane, np.asarray(cv2.addWeighted(amounts, usual, over, past, 0)))

        blue, red = map(tinted, chroma[:2], chroma.from_rgb)
        return chroma._replace(blue=blue, red=red)

    def applied(self, image: NDArray[Any], infrared: NDArray[Any], fused: NDArray[Any]) -> Any:
        rgb = np.repeat(image, 3, axis=2) if image.shape[2] == 1 else np.ascontiguousarray(image)
        white = np.float32(255 if rgb.dtype == np.uint8 else 1)
        heat, grey = (
            halved(for_kernels(plane), Curve().for_kernels(plane.dtype))
            for plane in (infrared, fused)
        )
        colour = _orangeness(rgb[::4, ::4, 0] / white, rgb[::4, ::4, 2] / white)
        _add_orange(for_kernels(self.amounts(heat, Filters.halved(grey), colour)), white, rgb)
        return rgb


def _orangeness(red: Floats, blue: Floats) -> Floats:
    """As an amount."""
    return (red - blue) / (RED - BLUE)


@kernel(reorder_sums=True)
def _fill_amounts(infrared: Floats, maps: tuple[Floats, ...], amounts: Floats) -> None:
    rows, cols = infrared.shape
    lines = np.empty((4, cols + 3), np.float32)
    threshold, background, gain = lines[0], lines[1], lines[2]
    for row in range(rows):
        for each in range(3):
            enlarge_row(maps[each], row, lines[3], lines[each])
        levels, out = infrared[row], amounts[row]
        for col in range(cols):
            inside = min(max((levels[col] - threshold[col]) * _STEEPNESS + _HALF, _ZERO), _ONE)
            out[col] = min(inside * gain[col] * max(levels[col] - background[col], _ZERO), _MOST)


@kernel(reorder_sums=True, allocates=False)
def _is_blank(amounts: Floats) -> bool:
    """With an array's own `sum`, loading this kernel would import SciPy."""
    total = _ZERO
    for col in range(len(amounts)):
        total += amounts[col]
    return bool(total == 0)


@kernel(reorder_sums=True)
def _add_orange(amounts: Floats, white: np.float32, rgb: NDArray[Any]) -> None:
    """Where red has no room green and blue fall further, since white can take no colour."""
    rows, cols, _ = rgb.shape
    line, enlarged = np.empty(cols + 3, np.float32), np.empty(cols + 3, np.float32)
    rounding, last = _HALF if rgb.itemsize == 1 else _ZERO, len(amounts) - 1
    for row in range(rows):
        above, below = amounts[max(row - 1, 0) // 2], amounts[min((row + 1) // 2, last)]
        if _is_blank(above) and _is_blank(below):
            continue
        enlarge_row(amounts, row, line, enlarged)
        for col in range(cols):
            amount = white * enlarged[col]
            if amount > 0:
                pixel = rgb[row, col]
                red, green, blue = np.float32(pixel[0]), np.float32(pixel[1]), np.float32(pixel[2])
                over = max(RED * amount - max(white - red, _ZERO), _ZERO)
                pixel[0] = min(red + RED * amount, max(red, white)) + rounding
                pixel[1] = max(green + GREEN * amount - over, min(green, _ZERO)) + rounding
                pixel[2] = max(blue + BLUE * amount - over, min(blue, _ZERO)) + rounding
