"""The network's layers as vector kernels. They check no bounds.

Maps are (rows, channels, cols), so that one row of every channel lies together in the cache.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from fusion._support.arrays import AnyFloats
from fusion._support.compiled import kernel
from fusion.methods.learned.aaf.architecture import LEAK
from fusion.methods.sparse.simd import REGISTER, load, splat, store, total, where_greater

SPAN = 2 * REGISTER
"""Pixels taken at once. With `BLOCK` outputs, eight registers accumulate."""
BLOCK = 4

# Winograd's F(4, 3) down the columns (Lavin and Gray, 2016): six products for four rows.
_BAND, POINTS = 4, 6
TAPS_TO_POINTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_TO_ROWS = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)

_TANH_SATURATES = 4.97


@register_jitable(forceinline=True)
def _larger(left: Any, right: Any) -> Any:
    return where_greater(left, right, left, right)


@register_jitable(forceinline=True)
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction, cut after seven terms: within 1e-4."""
    limit = splat(_TANH_SATURATES, SPAN)
    x = _larger(where_greater(x, limit, limit, x), splat(-_TANH_SATURATES, SPAN))
    square = x * x
    odd = ((square + splat(378, SPAN)) * square + splat(17325, SPAN)) * square
    even = ((splat(28, SPAN) * square + splat(3150, SPAN)) * square + splat(62370, SPAN)) * square
    return x * (odd + splat(135135, SPAN)) / (even + splat(135135, SPAN))


@register_jitable(forceinline=True)
def _accumulate(
    sums: Any, pixels: Any, weights: AnyFloats, block: int, tap: int | np.uint64
) -> Any:
    return (
        sums[0] + pixels * splat(weights[block, tap, 0], SPAN),
        sums[1] + pixels * splat(weights[block, tap, 1], SPAN),
        sums[2] + pixels * splat(weights[block, tap, 2], SPAN),
        sums[3] + pixels * splat(weights[block, tap, 3], SPAN),
    )


@kernel(allocates=False)
def convolve(
    maps: AnyFloats,
    taps: AnyFloats,
    edges: AnyFloats,
    mixing: AnyFloats,
    use_tanh: bool,
    result: AnyFloats,
    spectra: AnyFloats,
    products: AnyFloats,
) -> None:
    """Fill `result` with a 3x3 convolution of `maps` plus a 1x1 of `edges`, activated.

    `taps` is (blocks, POINTS * maps * 3, BLOCK), and `mixing` (blocks, edges + 1, BLOCK) with the
    bias last. `spectra` (POINTS, maps, cols) and `products` (POINTS, BLOCK, SPAN) are scratch.
    """
    rows, _, cols = result.shape
    zeros = splat(0, SPAN), splat(0, SPAN), splat(0, SPAN), splat(0, SPAN)
    for top in range(0, rows, _BAND):
        _transform_band(maps, top, spectra)
        for start in range(0, cols, SPAN):
            col = min(start, cols - SPAN)
            for block in range(len(taps)):
                tap = np.uint64(0)  # Unsigned, it needs no test for counting from the end.
                for point in range(POINTS):
                    sums = zeros
                    for channel in range(maps.shape[1]):
                        for across in range(3):
                            pixels = load(spectra, (point, channel, col + across), SPAN)
                            sums = _accumulate(sums, pixels, taps, block, tap)
                            tap += np.uint64(1)
                    for output in range(BLOCK):
                        store(products, (point, output, 0), sums[output])

                for row in range(min(_BAND, rows - top)):
                    sums = _accumulate(zeros, splat(1, SPAN), mixing, block, edges.shape[1])
                    for channel in range(edges.shape[1]):
                        pixels = load(edges, (top + row, channel, col), SPAN)
                        sums = _accumulate(sums, pixels, mixing, block, channel)
                    for output in range(BLOCK):
                        value = sums[output]
                        for point in range(POINTS):
                            product = load(products, (point, output, 0), SPAN)
                            value = value + splat(_TO_ROWS[row, point], SPAN) * product
                        value = (
                            _tanh(value) if use_tanh else _larger(value, value * splat(LEAK, SPAN))
                        )
                        store(result, (top + row, block * BLOCK + output, col), value)


@register_jitable(forceinline=True)
def _transform_band(maps: AnyFloats, top: int, spectra: AnyFloats) -> None:
    """Rows past the last repeat it. They cancel in the results that are kept."""
    rows, channels, cols = maps.shape
    for channel in range(channels):
        for start in range(0, cols, SPAN):
            col = min(start, cols - SPAN)
            a, b, c = (
                load(maps, (top, channel, col), SPAN),
                load(maps, (top + 1, channel, col), SPAN),
                load(maps, (top + 2, channel, col), SPAN),
            )
            d = load(maps, (min(top + 3, rows - 1), channel, col), SPAN)
            e = load(maps, (min(top + 4, rows - 1), channel, col), SPAN)
            f = load(maps, (min(top + 5, rows - 1), channel, col), SPAN)
            four, five = splat(4, SPAN), splat(5, SPAN)
            even, odd, near, far = e - four * c, d - four * b, e - c, (d - b) * splat(2, SPAN)
            first, last = four * a - five * c + e, four * b - five * d + f
            points = first, even + odd, even - odd, near + far, near - far, last
            for point in range(POINTS):
                store(spectra, (point, channel, col), points[point])


@kernel(allocates=False)
def sobel_magnitude(maps: AnyFloats, result: AnyFloats) -> None:
    """Fill `result` with ``|gx| + |gy|``, which equals ``max(|gx + gy|, |gx - gy|)``."""
    rows, channels, cols = result.shape
    for row in range(rows):
        for channel in range(channels):
            for start in range(0, cols, SPAN):
                col = min(start, cols - SPAN)
                down = load(maps, (row + 2, channel, col + 1), SPAN) - load(
                    maps, (row, channel, col + 1), SPAN
                )
                across = load(maps, (row + 1, channel, col + 2), SPAN) - load(
                    maps, (row + 1, channel, col), SPAN
                )
                falling = load(maps, (row + 2, channel, col + 2), SPAN) - load(
                    maps, (row, channel, col), SPAN
                )
                rising = load(maps, (row, channel, col + 2), SPAN) - load(
                    maps, (row + 2, channel, col), SPAN
                )
                plus, minus = falling + across + down, rising + across - down
                zero = splat(0, SPAN)
                half = _larger(_larger(plus, zero - plus), _larger(minus, zero - minus))
                store(result, (row, channel, col), half + half)


@kernel(allocates=False)
def attend(
    first: AnyFloats,
    second: AnyFloats,
    reduce: AnyFloats,
    expand: AnyFloats,
    overwrite: bool,
    shares: AnyFloats,
    means: AnyFloats,
    scratch: AnyFloats,
) -> None:
    """Merge two maps through any number of attention stages (equations 4 and 5); none gives X + Y.

    `reduce` and `expand` are (stages, outputs, inputs + 1), with the bias last. The result either
    `overwrite`s the first map or, times each pixel's share, is added to `means`.
    """
    rows, width, cols = first.shape
    merged, hidden = scratch[:width], scratch[width:]
    half = splat(0.5, SPAN)
    for row in range(rows):
        xs, ys = first[row], second[row]
        for channel in range(width):
            for col in range(0, cols, SPAN):
                place = channel, col
                store(merged, place, load(xs, place, SPAN) + load(ys, place, SPAN))
        for stage in range(len(reduce)):
            for channel in range(len(hidden)):
                for col in range(0, cols, SPAN):
                    value = _mix(merged, col, reduce[stage, channel])
                    store(hidden, (channel, col), _larger(value, splat(0, SPAN)))
            for channel in range(width):
                for col in range(0, cols, SPAN):
                    gate = half + half * _tanh(half * _mix(hidden, col, expand[stage, channel]))
                    x, y = load(xs, (channel, col), SPAN), load(ys, (channel, col), SPAN)
                    store(merged, (channel, col), y + (x - y) * gate)
        for channel in range(width):
            weighted = splat(0, SPAN)
            for col in range(0, cols, SPAN):
                value = load(merged, (channel, col), SPAN)
                if overwrite:
                    store(xs, (channel, col), value)
                else:
                    weighted = weighted + value * load(shares, (row, col), SPAN)
            means[channel] += total(weighted)


@register_jitable(forceinline=True)
def _mix(channels: AnyFloats, col: int, weights: AnyFloats) -> Any:
    value = splat(weights[len(channels)], SPAN)
    for channel in range(len(channels)):
        value = value + splat(weights[channel], SPAN) * load(channels, (channel, col), SPAN)
    return value
