"""What the values of one overview tell: whether it shows anything, and whether its range fits."""

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.method import Plane
from fusion.quality.health.glimpses import View

GREY_LEVEL = 1 / 255
_DARK = 0.15
_SPOT_DEVIATIONS = 8  # Noise reaches about 5. Beyond lies a star, or a drone.
_BLOCK, _CELL = 4, 12
_FAINTEST_EDGE = 4 * GREY_LEVEL  # A camera's noise leaves a curvature of about 2 in an overview.
_UNVEILED_CONTRAST = 0.1  # Of the local brightness. A veil adds light, and takes contrast.
_FEWEST_CELLS, _CELLS_OF_A_SCENE, _CELLS_THROUGH_A_VEIL = 6, 10, 26
_CURVATURE_REACH = np.ones((7, 7), np.uint8)

_MOST_BEYOND, _MOST_SATURATED, _MOST_EDGES_LOST = 0.5, 0.4, 0.4
_NEARLY_ALL = 0.9
_VACATED = 0.25
_A_PERSON = 0.002  # The share of a frame that one covers, some way off.


def is_blank(view: View) -> bool:
    """Constant, or without any data."""
    values = view.values
    if not values.size:
        return min(view.plane.shape) >= _CELL  # Resampling leaves nothing of a smaller one.
    return bool(values.size > 1 and values.max() - values.min() < GREY_LEVEL / 100)


def is_dark(view: View) -> bool:
    return bool(view.values.mean() < _DARK)


def is_only_noise(view: View) -> bool:
    """Means of 16 pixels leave a quarter of the deviation of noise, and most of that of fog."""
    values = view.values
    if min(view.plane.shape) < _CELL or not values.size:
        return False
    mean, deviation = values.mean(), _spread(values)
    if np.abs(values - mean).max() > _SPOT_DEVIATIONS * deviation + GREY_LEVEL:
        return False
    blocks = _means(np.where(view.valid, view.plane, mean), _BLOCK)
    return _spread(blocks) < max(2 * deviation / _BLOCK, GREY_LEVEL / 4)


def is_a_card(view: View) -> bool:
    """One level without any noise, but for a caption, as a recorder shows for a lost signal."""
    values = view.values
    return bool(values.size and _share(values == np.median(values)) > _NEARLY_ALL)


def structure(view: View, within: Mask | None = None, *, sharp: bool = False) -> Mask:
    """Which cells of 12x12 pixels have edges; if `sharp`, such as no veil has softened.

    On halving an image, the curvature of noise keeps a quarter of its energy, that of a natural
    scene keeps about all of it, and that of a glow grows sixteenfold.
    """
    rows, cols = (side // _CELL * _CELL for side in view.plane.shape)
    if not (rows and cols and view.valid.any()):
        return np.zeros((rows // _CELL, cols // _CELL), bool)
    plane = view.plane[:rows, :cols]
    fine, coarse = _curvature(plane) ** 2, _curvature(_means(plane, 2)) ** 2
    if within is not None:
        inside = cv2.erode(within.view(np.uint8), _CURVATURE_REACH)[:rows, :cols]
        fine, coarse = fine * inside, coarse * inside[::2, ::2]
    fine, coarse = _means(fine, _CELL), _means(coarse, _CELL // 2)
    is_natural = (fine / 2 < coarse) & (coarse < 8 * fine)
    cells = _all_in_cell(view.valid) & is_natural & (coarse > (_FAINTEST_EDGE / 2) ** 2)
    if sharp:
        faintest = np.maximum(_UNVEILED_CONTRAST * _means(plane, _CELL), _FAINTEST_EDGE)
        cells &= (coarse < 4 * fine) & (fine > faintest**2)
    return cells


def shows_a_scene(view: View) -> bool:
    return int(structure(view).sum()) >= _CELLS_OF_A_SCENE and not is_only_noise(view)


def should_match(first: View, second: View, *, may_be_veiled: bool) -> bool:
    """Whether both have edges in so many of the same places that one scene would be recognised."""
    shared = structure(first) & structure(second, sharp=may_be_veiled)
    most = _CELLS_THROUGH_A_VEIL if may_be_veiled else _CELLS_OF_A_SCENE
    return int(shared.sum()) >= min(max(shared.size / 4, _FEWEST_CELLS), most)


def lacks_a_band(samples: Floats) -> bool:
    """Whether one band is constant, in a scene that another band shows plainly."""
    spans = np.ptp(samples, axis=1) if samples.size else np.zeros(1)
    return bool(spans.min() < GREY_LEVEL / 100 and spans.max() > _DARK)


def is_mostly_above_range(view: View) -> bool:
    values = view.values
    return _share(values > 1) > _MOST_BEYOND


def is_clipped(view: View) -> bool:
    """For a source that the result shows only within its range.

    A cold sky lies below the range, but has no edges to lose. A hot lorry lies above it, but the
    ground stays where it was. A range has gone stale when all of the scene has moved.
    """
    values = view.values
    if not values.size:
        return False
    if _share(values >= 1) > _MOST_SATURATED:
        return True
    if _share(values > 1 + GREY_LEVEL) > _A_PERSON > _share(values < _VACATED):
        return True
    if (below := _share(values < -GREY_LEVEL)) < _A_PERSON:
        return False
    if below > _NEARLY_ALL and _share(values > _VACATED) < _A_PERSON:
        return True
    lost = int(structure(view, within=view.plane < 0).sum())  # The horizon is not among them.
    has_sunk = _share(values > 1 - _VACATED) < _A_PERSON
    most = _MOST_EDGES_LOST / 4 if has_sunk else _MOST_EDGES_LOST
    return lost >= max(most * structure(view).sum(), _FEWEST_CELLS)


def is_fill(view: View) -> Mask:
    """Where it has its very lowest value, as fill that no tag declares does."""
    return view.valid & (view.plane <= view.values.min(initial=np.inf))


def _curvature(plane: Plane) -> Plane:
    return np.asarray(cv2.Laplacian(plane, -1, borderType=cv2.BORDER_REPLICATE))


def _means(plane: Plane, side: int) -> Plane:
    rows, cols = plane.shape[0] // side, plane.shape[1] // side
    whole_blocks = plane[: rows * side, : cols * side]
    return np.asarray(cv2.resize(whole_blocks, (cols, rows), interpolation=cv2.INTER_AREA))


def _all_in_cell(mask: Mask) -> Mask:
    return _means(mask.astype(np.float32), _CELL) > 0.999


def _share(mask: Mask) -> float:
    return int(np.count_nonzero(mask)) / max(mask.size, 1)


def _spread(values: Plane) -> float:
    return float(cv2.meanStdDev(values)[1].item())
