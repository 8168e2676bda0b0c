"""Keeping a sharpened band physical: no dark speck, nothing below zero, and no light added."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.pansharpen.filters import convolved
from fusion.methods.pansharpen.grids import Grids

FLOOR_REACH = 4  # In coarse pixels.
_SHARE_OF_DARKEST = np.float32(0.9)
_LEAST_KEPT = np.float32(0.25)  # Of a pixel that gives: else that would be the next speck.
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SPREAD = np.array([0.25, 0.5, 0.25])

Edges = NDArray[np.intp]


def lift_specks(fused: Floats, band: Floats, pan: Floats, reduced: Floats, grids: Grids) -> None:
    """Let a pixel be darker than the coarse ones around it only as far as the pan is.

    With m and p the least of the band and of the reduced pan in 3x3 coarse pixels, the floor is
    ``0.9 m clip(pan / p, 0, 1)``. It is 0 where p is not positive, and there is none where m is
    negative. What a pixel gains is taken from the pixels nearby in proportion to their level:
    mostly from the glint that dug the hole.
    """
    darkest, darkest_pan = (
        np.asarray(cv2.erode(plane, _NEIGHBOURS), np.float32) for plane in (band, reduced)
    )
    edges = grids.rows.cell_edges(), grids.cols.cell_edges()
    lines, sums = np.empty((4, pan.shape[1]), np.float32), np.empty((2, *band.shape), np.float32)
    _lift(fused, pan, darkest, darkest_pan, *edges, lines, sums)
    gained, light = sums
    if gained.any():
        nearby = partial(convolved, _SPREAD)
        shares = gained / np.maximum(nearby(light), gained + np.float32(1e-30))
        _dim(fused, nearby(shares), *edges)


@kernel(allocates=False)
def _lift(
    fused: Floats,
    pan: Floats,
    darkest: Floats,
    darkest_pan: Floats,
    rows: Edges,
    cols: Edges,
    lines: Floats,
    sums: Floats,
) -> None:
    """Leaves in `sums` what the pixels of each coarse one gained, and their light after that."""
    highest, slopes, lifts, lights = lines[0], lines[1], lines[2], lines[3]
    zero, no_floor = np.float32(0), np.float32(-np.inf)
    for i in range(len(rows) - 1):
        for j in range(len(cols) - 1):
            high = _SHARE_OF_DARKEST * darkest[i, j] if darkest[i, j] >= 0 else no_floor
            slope = high / darkest_pan[i, j] if high > 0 and darkest_pan[i, j] > 1e-9 else zero
            for col in range(np.uintp(cols[j]), np.uintp(cols[j + 1])):
                highest[col], slopes[col] = high, slope
        for col in range(len(lifts)):
            lifts[col], lights[col] = zero, zero
        for row in range(rows[i], rows[i + 1]):
            values, guide = fused[row], pan[row]
            for col in range(len(values)):
                floor = min(highest[col], max(slopes[col] * guide[col], zero))
                lifted = max(values[col], floor)
                lifts[col] += lifted - values[col]
                lights[col] += lifted
                values[col] = lifted
        for j in range(len(cols) - 1):
            gained, light = zero, zero
            for col in range(np.uintp(cols[j]), np.uintp(cols[j + 1])):
                gained += lifts[col]
                light += lights[col]
            sums[0, i, j], sums[1, i, j] = gained, light


@kernel(allocates=False)
def _dim(fused: Floats, shares: Floats, rows: Edges, cols: Edges) -> None:
    for i in range(len(rows) - 1):
        for j in range(len(cols) - 1):
            if shares[i, j] > 0:
                kept = max(np.float32(1) - shares[i, j], _LEAST_KEPT)
                for row in range(rows[i], rows[i + 1]):
                    for col in range(cols[j], cols[j + 1]):
                        fused[row, col] *= kept
