"""The passes over memory, a row at a time, so that nothing of full size is kept but the result."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion._support.curves import Curve
from fusion.engine.warmth.cells import enlarge_row, put_on_curve
from fusion.engine.warmth.heat import EDGE
from fusion.methods.learned.pyramid.lift import EVENED, INVERTED
from fusion.methods.sparse.simd import REGISTER, load, splat, store, where_greater

SPAN = 2 * REGISTER
"""The cells that a convolution takes at once."""

_ZERO, _ONE = np.float32(0), np.float32(1)


class Rules(NamedTuple):
    """How one band is mixed."""

    overlap: np.float32
    noise: np.float32
    glare_start: np.float32
    glare_end: np.float32
    in_glare: np.float32
    softness: np.float32
    """Other than 0, it also clips the result."""


class Coarser(NamedTuple):
    """What a band needs at half its size."""

    infrared: Floats
    visible: Floats
    infrared_weight: Floats
    visible_weight: Floats
    fused: Floats


@kernel(reorder_sums=True)
def add_band(
    sources: tuple[NDArray[Any], ...],
    curves: tuple[Curve, ...],
    coarser: Coarser,
    rules: Rules,
    fused: NDArray[Any],
) -> None:
    """Fill `fused` with the coarser result and both sources' bands."""
    rows, cols = fused.shape
    bands = np.empty((2, 3, cols + 2), np.float32)  # Of three rows, with the border repeated.
    scratch = np.empty((5, cols + 2), np.float32)
    level, smooth, weight, least, line = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    energies = np.empty((2, cols + 2), np.float32)
    for row in range(rows + 1):
        if row < rows:
            least.fill(-np.inf)
            for source in range(1, -1, -1):
                put_on_curve(sources[source][row], curves[source], level)
                enlarge_row(coarser[source], row, line, smooth)
                enlarge_row(coarser[2 + source], row, line, weight)
                _weigh_band(level, smooth, weight, rules, least, bands[source, row % 3])
        if row == 0:
            continue
        above, middle, below = max(row - 2, 0) % 3, (row - 1) % 3, min(row, rows - 1) % 3
        for source in range(2):
            band = bands[source]
            _sum_squares(band[above], band[middle], band[below], energies[source])
        enlarge_row(coarser.fused, row - 1, line, smooth)
        _add_shares(bands[0, middle], bands[1, middle], energies[0], energies[1], rules, smooth)
        if rules.softness:
            _clip(smooth, rules.softness)
        _write_row(smooth, fused[row - 1])


@kernel(reorder_sums=True)
def lift_bodies(infrared: Floats, lift: tuple[Floats, ...], fused: Floats) -> Floats:
    """`Lift.applied`, in place. The share that it returns is not yet spread."""
    rows, cols = fused.shape
    yielded, unit = np.empty((rows, cols), np.float32), np.float32(1 / INVERTED)
    lines = np.empty((6, cols + 3), np.float32)
    threshold, offset, highest, strength, shade = lines[0], lines[1], lines[2], lines[3], lines[4]
    for row in range(rows):
        for each in range(5):
            enlarge_row(lift[each], row, lines[5], lines[each])
        levels, out, shares = infrared[row], fused[row], yielded[row]
        for col in range(cols):
            inside = (levels[col] - threshold[col]) * np.float32(1 / EDGE) + np.float32(0.5)
            wanted = min(levels[col] + offset[col], highest[col])
            rise = max(wanted - np.float32(EVENED) * out[col], _ZERO)
            rise *= strength[col] * min(max(inside, _ZERO), _ONE)
            out[col] += rise - shade[col]
            shares[col] = min(max(unit * rise - np.float32(0.5), _ZERO), _ONE)
    return yielded


@kernel(reorder_sums=True, allocates=False)
def yield_to_infrared(yielded: Floats, for_infrared: Floats, for_visible: Floats) -> None:
    for row in range(yielded.shape[0]):
        for col in range(yielded.shape[1]):
            share = yielded[row, col]
            for_infrared[row, col] += share * (_ONE - for_infrared[row, col])
            for_visible[row, col] -= share * for_visible[row, col]


@kernel(reorder_sums=True, allocates=False)
def _weigh_band(
    level: Floats, smooth: Floats, weight: Floats, rules: Rules, least: Floats, band: Floats
) -> None:
    """The visible comes first, and leaves in `least` the infrared's least weight."""
    cols, slope = len(band) - 2, _ONE / (rules.glare_end - rules.glare_start)
    for col in range(cols):
        band[col + 1] = max(weight[col], least[col]) * (level[col] - smooth[col])
        whiteness = (level[col] - rules.glare_start) * slope
        least[col] = rules.in_glare * min(max(whiteness, _ZERO), _ONE)
    band[0], band[cols + 1] = band[1], band[cols]


@kernel(reorder_sums=True, allocates=False)
def _sum_squares(above: Floats, middle: Floats, below: Floats, out: Floats) -> None:
    for col in range(len(out)):
        out[col] = above[col] * above[col] + middle[col] * middle[col] + below[col] * below[col]


@kernel(reorder_sums=True, allocates=False)
def _add_shares(
    infrared: Floats, visible: Floats, first: Floats, second: Floats, rules: Rules, total: Floats
) -> None:
    for col in range(len(total) - 2):
        of_infrared = first[col] + first[col + 1] + first[col + 2]
        of_visible = second[col] + second[col + 1] + second[col + 2]
        unit = rules.overlap / (of_infrared + of_visible + np.float32(9) * rules.noise)
        total[col] += (
            min(of_infrared * unit, _ONE) * infrared[col + 1]
            + min(of_visible * unit, _ONE) * visible[col + 1]
        )


@kernel(reorder_sums=True, allocates=False)
def _clip(values: Floats, shoulder: np.float32) -> None:
    """`Tone.clipped`."""
    toe = np.float32(0.5) * shoulder
    rise, fall = np.float32(0.25) / toe, np.float32(0.25) / shoulder
    for col in range(len(values)):
        inside = min(max(values[col], -toe), _ONE + shoulder)
        under, over = max(toe - inside, _ZERO), max(inside - _ONE + shoulder, _ZERO)
        values[col] = inside + rise * under * under - fall * over * over


@kernel(reorder_sums=True, allocates=False)
def _write_row(values: Floats, out: NDArray[Any]) -> None:
    scale, rounding = (np.float32(255), np.float32(0.5)) if out.itemsize == 1 else (_ONE, _ZERO)
    for col in range(len(out)):
        out[col] = scale * values[col] + rounding


@kernel(allocates=False)
def convolve(maps: Floats, taps: Floats, bias: Floats, floor: np.float32, result: Floats) -> None:
    """Fill `result` with no less than `floor`. It checks no bounds.

    Maps are (channels, rows, cols). `result` has whole spans of columns and fours of channels, and
    `maps` a margin beyond that. `taps` is (inputs, side, side, outputs).
    """
    outputs, rows, cols = result.shape
    least = splat(floor, SPAN)
    for row in range(rows):
        for col in range(0, cols, SPAN):
            for four in range(outputs // 4):
                first = 4 * four
                a, b = splat(bias[first], SPAN), splat(bias[first + 1], SPAN)
                c, d = splat(bias[first + 2], SPAN), splat(bias[first + 3], SPAN)
                for channel in range(len(taps)):
                    for down in range(taps.shape[1]):
                        for across in range(taps.shape[2]):
                            cells = load(maps, (channel, row + down, col + across), SPAN)
                            a = a + cells * splat(taps[channel, down, across, first], SPAN)
                            b = b + cells * splat(taps[channel, down, across, first + 1], SPAN)
                            c = c + cells * splat(taps[channel, down, across, first + 2], SPAN)
                            d = d + cells * splat(taps[channel, down, across, first + 3], SPAN)
                for output, sums in enumerate((a, b, c, d), first):
                    store(result, (output, row, col), where_greater(sums, least, sums, least))
