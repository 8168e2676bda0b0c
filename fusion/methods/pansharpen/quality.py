"""The metrics of a sharpened scene, as sums over squares that any worker can take on its own."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.tiles import Region, Shape, cut_tiles
from fusion.method import Window
from fusion.methods.pansharpen import indices
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.grids import Grids, from_true_zero
from fusion.methods.pansharpen.indices import BLOCK_SIDE, Sums, whole_blocks
from fusion.scene.scene import Scene
from fusion.sources.ranges import Range
from fusion.sources.source import Pixels, fill_gaps

SQUARE_SIDE = 512
_MOST_PIXELS_SCORED_WHOLE = 4096**2
_SQUARES_PER_SCORED = 5
_NOMINAL_BLUR = 0.39  # With the footprint, 0.3 passes at the Nyquist frequency, as papers assume.
_SAME_UNITS = 8  # Sources whose ranges differ by more than this factor are in different units.
_LAPLACIAN = np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], np.float32)
_FAINTEST = 1e-11  # A mean square of detail above float32's rounding, and below one count's.


def scored_squares(shape: Shape, within: Region | None = None) -> Iterator[Region]:
    """All of a small scene; of a large one, one square in each row and column of every 5x5."""
    is_small = math.prod(shape) <= _MOST_PIXELS_SCORED_WHOLE
    for _, (rows, cols) in cut_tiles(shape, SQUARE_SIDE, region=within):
        if is_small or (2 * rows.start + cols.start) // SQUARE_SIDE % _SQUARES_PER_SCORED == 0:
            yield rows, cols


def square_sums(scene: Scene, square: Region, result: Pixels, value_range: Range) -> Sums:
    window = replace(scene.read(square)[1], darks=())  # Counts are scored as they are stored.
    if not window.valid.any():
        return {}
    fused = value_range.to_unit(fill_gaps([result.values], result.valid)[0].transpose(2, 0, 1))
    fused -= np.float32(window.zeros[1])
    sharp_span, band_span = (high - low for low, high in scene.ranges)
    in_same_units = 1 / _SAME_UNITS < sharp_span / band_span < _SAME_UNITS
    return window_sums(
        fused, from_true_zero(window), sharp_span / band_span if in_same_units else 1
    )


def window_sums(fused: Floats, window: Window, pan_scale: float = 1) -> Sums:
    """`pan_scale` brings the sharp planes to the scale of the bands, and of `fused`."""
    grids = Grids(window)
    valid, blurring = grids.comparable, grids.reducer(_NOMINAL_BLUR)
    reduced_sharp, scale = blurring(grids.sharp), np.float32(pan_scale)
    spectra = (
        image.reshape(len(image), -1).compress(valid.ravel(), axis=1)
        for image in (grids.reducer()(fused), grids.bands)
    )
    side = max(round(BLOCK_SIDE / grids.ratio), 2)
    bands, reduced, reduced_pan = (
        whole_blocks(image, valid, side)
        for image in (grids.bands, blurring(fused), scale * reduced_sharp.mean(0, keepdims=True))
    )
    pan = scale * grids.sharp.mean(axis=0, keepdims=True)
    blocks = {
        "spectral": indices.q2n(reduced, bands),
        "coarse": indices.q_index(bands, reduced_pan),
        "fine": indices.q_index(*(whole_blocks(x, window.valid, BLOCK_SIDE) for x in (fused, pan))),
    }
    return {
        **indices.spectral_sums(*spectra),
        **{f"{name} q": values.sum(axis=0) for name, values in blocks.items()},
        **{f"{name} blocks": len(values) for name, values in blocks.items()},
        **_detail_sums("fine", fused, grids.sharp, window.valid),
        **_detail_sums("coarse", grids.bands, reduced_sharp, valid),
        "ratios": grids.ratio,
        "windows": 1,
    }


def added(parts: Iterable[Sums]) -> Sums:
    total: Sums = {}
    for part in parts:
        total |= {name: total.get(name, 0) + value for name, value in part.items()}
    return total


def scores_of(sums: Sums) -> dict[str, float | None]:
    if not sums:
        return dict.fromkeys(("detail", "d_lambda", "d_s", "hqnr", "ergas", "sam"))
    spectral, coarse, fine = (
        sums[f"{name} q"] / sums[f"{name} blocks"] if sums[f"{name} blocks"] else None
        for name in ("spectral", "coarse", "fine")
    )
    d_lambda = None if spectral is None else float(1 - spectral)
    d_s = None if coarse is None or fine is None else float(np.abs(fine - coarse).mean())
    return {
        "detail": _detail(sums),
        "d_lambda": d_lambda,
        "d_s": d_s,
        "hqnr": None if d_lambda is None or d_s is None else (1 - d_lambda) * (1 - d_s),
        "ergas": indices.ergas(sums, float(sums["ratios"] / sums["windows"])),
        "sam": indices.sam(sums),
    }


def band_details(sums: Sums) -> tuple[Doubles, Mask]:
    """Each band's correlation with the pan in the finest detail, and whether the pan covers it.

    Of several sharp bands, the mix counts that fits best. The pan covers the bands of whose own
    detail it explains at least half as much as of the likest one's.
    """
    fine, weights = _correlations(sums, "fine")
    coarse, _ = _correlations(sums, "coarse")
    is_inverted = np.vecdot(weights, sums["coarse products"]) < 0
    return np.where(is_inverted, -fine, fine), coarse**2 >= coarse.max() ** 2 / 2


def _detail(sums: Sums) -> float | None:
    if not sums["fine pixels"]:
        return None
    correlations, covered = band_details(sums)
    return float(correlations[covered].mean())


def _correlations(sums: Sums, scale: str) -> tuple[Doubles, Doubles]:
    """Each band's multiple correlation with the sharp planes, 0 for flat ones, and its weights."""
    products, faintest = sums[f"{scale} products"], _FAINTEST * max(sums[f"{scale} pixels"], 1)
    gram = sums[f"{scale} sharp"] + faintest * np.eye(products.shape[1])
    weights = np.linalg.solve(gram, products.T).T
    shares = np.vecdot(weights, products) / (sums[f"{scale} energies"] + faintest)
    return np.sqrt(shares.clip(0, 1)), weights


def _detail_sums(scale: str, bands: Floats, sharp: Floats, valid: Mask) -> Sums:
    inside = cv2.erode(valid.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    weights = inside.astype(np.float32).ravel()
    bands, sharp = (
        np.array([cv2.filter2D(plane, -1, _LAPLACIAN).ravel() * weights for plane in image])
        for image in (bands, sharp)
    )
    return {
        f"{scale} pixels": np.count_nonzero(inside),
        f"{scale} energies": np.vecdot(bands, bands).astype(np.float64),
        f"{scale} products": np.vecdot(bands[:, None], sharp).astype(np.float64),
        f"{scale} sharp": np.vecdot(sharp[:, None], sharp).astype(np.float64),
    }
