"""The network's layers as vector kernels. They check no bounds.

Maps are (rows, channels, cols), so that one row of every channel lies together in the cache.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from fusion.aaf.architecture import LEAK
from fusion.aaf.weights import Floats
from fusion.compiled import kernel
from fusion.sparse.simd import REGISTER, load, splat, store, where_greater

SPAN = 2 * REGISTER
"""Pixels taken at once. With `BLOCK` outputs, eight registers accumulate."""
BLOCK = 4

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
def _accumulate(sums: Any, pixels: Any, weights: Floats, block: int, tap: int) -> Any:
    return (
        sums[0] + pixels * splat(weights[block, tap, 0], SPAN),
        sums[1] + pixels * splat(weights[block, tap, 1], SPAN),
        sums[2] + pixels * splat(weights[block, tap, 2], SPAN),
        sums[3] + pixels * splat(weights[block, tap, 3], SPAN),
    )


@kernel(allocates=False)
def convolve(maps: Floats, edges: Floats, weights: Floats, use_tanh: bool, result: Floats) -> None:
    """Fill `result` with a 3x3 convolution of `maps` plus a 1x1 of `edges`, activated.

    `weights` is (blocks, taps, BLOCK): the bias, nine taps for each map, and one for each edge.
    """
    rows, _, cols = result.shape
    zero = splat(0, SPAN)
    for row in range(rows):
        for start in range(0, cols, SPAN):
            col = min(start, cols - SPAN)
            for block in range(len(weights)):
                sums = _accumulate((zero, zero, zero, zero), splat(1, SPAN), weights, block, 0)
                tap = np.uint64(1)  # Unsigned, it needs no test for counting from the end.
                for channel in range(maps.shape[1]):
                    for down in range(3):
                        for across in range(3):
                            pixels = load(maps, (row + down, channel, col + across), SPAN)
                            sums = _accumulate(sums, pixels, weights, block, tap)
                            tap += np.uint64(1)
                for channel in range(edges.shape[1]):
                    sums = _accumulate(
                        sums, load(edges, (row, channel, col), SPAN), weights, block, tap
                    )
                    tap += np.uint64(1)
                for output in range(BLOCK):
                    value = sums[output]
                    value = _tanh(value) if use_tanh else _larger(value, value * splat(LEAK, SPAN))
                    store(result, (row, block * BLOCK + output, col), value)


@kernel(allocates=False)
def sobel_magnitude(maps: Floats, result: Floats) -> None:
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
    first: Floats,
    second: Floats,
    reduce: Floats,
    expand: Floats,
    overwrite: bool,
    shares: Floats,
    means: Floats,
    scratch: Floats,
) -> None:
    """Merge two maps through any number of attention stages (equations 4 and 5); none gives X + Y.

    `reduce` and `expand` are (stages, outputs, inputs + 1), with the bias last. The result, times
    each pixel's share, is added lane by lane to `means`, and may `overwrite` the first map.
    """
    rows, width, cols = first.shape
    narrow = reduce.shape[1]
    half = splat(0.5, SPAN)
    for row in range(rows):
        for col in range(0, cols, SPAN):
            # The scratch holds the merged channels, and after them the hidden ones.
            for channel in range(width):
                place = row, channel, col
                store(scratch, (channel, 0), load(first, place, SPAN) + load(second, place, SPAN))
            for stage in range(len(reduce)):
                for hidden in range(narrow):
                    value = splat(reduce[stage, hidden, width], SPAN)
                    for channel in range(width):
                        weight = splat(reduce[stage, hidden, channel], SPAN)
                        value = value + weight * load(scratch, (channel, 0), SPAN)
                    store(scratch, (width + hidden, 0), _larger(value, splat(0, SPAN)))
                for channel in range(width):
                    value = splat(expand[stage, channel, narrow], SPAN)
                    for hidden in range(narrow):
                        weight = splat(expand[stage, channel, hidden], SPAN)
                        value = value + weight * load(scratch, (width + hidden, 0), SPAN)
                    gate = half + half * _tanh(half * value)
                    place = row, channel, col
                    x, y = load(first, place, SPAN), load(second, place, SPAN)
                    store(scratch, (channel, 0), y + (x - y) * gate)
            share = load(shares, (row, col), SPAN)
            for channel in range(width):
                value = load(scratch, (channel, 0), SPAN)
                store(means, (channel, 0), load(means, (channel, 0), SPAN) + share * value)
                if overwrite:
                    store(first, (row, channel, col), value)
