"""Whether two overviews show the same edges, and how far apart.

The overviews are cut into cells, and each cell is correlated at every small shift. A turn or a
zoom of the whole is a different shift in each cell, so trying one costs only additions. Evidence
is counted in standard deviations of what chance gives, which means the same for any sensor.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats, Mask
from fusion._support.compiled import kernel
from fusion.quality.health.glimpses import View
from fusion.scene.registration.cells import correlate_cells
from fusion.scene.registration.edges import Edges, Pair, edge_field
from fusion.scene.registration.refinement import MIN_SIDE
from fusion.scene.registration.search import best_shift
from fusion.sources.resampling import Affine

_REACH = 5  # In pixels of the overview, like all lengths here.
_CELLS = 5  # Along each side.
_STRAINS = np.r_[0, np.outer([1, -1, 1j, -1j], np.arange(0.5, 4.5, 0.5)).ravel()]
"""The zooms (real) and turns (imaginary) to try, by how far they move a pixel on average."""
_FINER = 5  # Odd, so that no shift at all is among the finer ones.
_BORDER = np.ones((3, 3), np.uint8)

# Chance alone gives about 1.5 as the best of the nine shifts that are in line, and 3.2 as the best
# of all that are tried, each with a deviation of 0.5. The wide search tries more.
_LEAST_IN_LINE, _LEAST_ELSEWHERE, _LEAST_FAR_AWAY = 3.5, 4.5, 5.5
_BEYOND_DOUBT = 7.0
_LEAST_LEAD = 1.0
# A turn can fit noise, so it must explain more than a shift; clearly more, if it can fit parallax.
_WORTH_OF_STRAIN, _WORTH_OF_RIGID_STRAIN = 0.8, 0.95


class Match(NamedTuple):
    offset: float | None
    """How far apart the same edges lie: the root mean square over the overview."""
    is_clear: bool = False
    """Whether they agree clearly worse as they lie. Along one straight edge, any shift fits."""
    is_partly_in_line: bool = False
    """Whether they keep half of their best agreement as they lie, as when one depth lines up."""
    is_beyond_doubt: bool = False

    @property
    def is_near(self) -> bool:
        return self.offset is not None and self.offset <= _REACH + 1


def match_edges(first: View, second: View, *, is_rigid: bool = False) -> Match | None:
    """None if no shift, small turn or small zoom makes the edges agree better than by chance."""
    if min(first.plane.shape) < MIN_SIDE:
        return Match(None)
    valid = first.valid & second.valid
    known = cv2.erode(valid.view(np.uint8), _BORDER, borderValue=0).astype(np.float32)
    fields = edge_field(first.plane, known), edge_field(second.plane, known)
    surfaces = correlate_cells(*fields, _CELLS, _REACH)
    chance = math.sqrt(float(np.square(surfaces).mean(axis=(2, 3)).sum())) + 1e-9
    evidence = _sum_cells(surfaces, _usual_motions(valid.shape)) / chance
    shifts = evidence[0]

    favoured = evidence.copy()
    favoured[1:] *= _WORTH_OF_RIGID_STRAIN if is_rigid else _WORTH_OF_STRAIN
    motion, y, x = np.unravel_index(favoured.argmax(), evidence.shape)
    best = favoured[motion, y, x]
    # Long edges agree a little at any shift along them, so a weak match may hide a better one.
    far = None if best >= _BEYOND_DOUBT else _search_widely(first, second, valid)
    if far is not None and far > _REACH + 1:
        return Match(far, is_clear=True)
    if best >= _LEAST_ELSEWHERE:
        if motion:
            offset = _offset_of_strain(surfaces, valid.shape, _STRAINS[motion])
        else:
            offset = math.hypot(_summit(shifts[:, x], int(y)), _summit(shifts[y], int(x)))
        in_place = float(shifts[_REACH, _REACH])
        is_clear, is_partly_in_line = best - in_place >= _LEAST_LEAD, 2 * in_place > evidence.max()
        return Match(offset, bool(is_clear), bool(is_partly_in_line), bool(best >= _BEYOND_DOUBT))
    in_line = shifts[_REACH - 1 : _REACH + 2, _REACH - 1 : _REACH + 2].max()
    return Match(None) if far is not None or in_line >= _LEAST_IN_LINE else None


def _search_widely(first: View, second: View, valid: Mask) -> float | None:
    """The length of the best shift. It is coarse, so sources need share only their large shapes."""
    pair = Pair(Edges(first.plane, valid), Edges(second.plane, valid))
    prominence, shift = best_shift([pair], Affine())
    return math.hypot(shift.c, shift.f) if prominence >= _LEAST_FAR_AWAY else None


def _offset_of_strain(surfaces: Floats, shape: tuple[int, ...], rough: complex) -> float:
    """Cells that move by whole pixels overstate a strain by up to a third, so look between them."""
    side = _FINER * surfaces.shape[2]
    fine = [
        [cv2.resize(cell, (side, side), interpolation=cv2.INTER_CUBIC) for cell in row]
        for row in surfaces
    ]
    strains = _FINER * rough + np.arange(-_FINER, _FINER + 1) * rough / abs(rough) / 2
    sums = _sum_cells(np.array(fine), _motions(shape, strains))
    motion, y, x = np.unravel_index(sums.argmax(), sums.shape)
    return math.hypot(y - side // 2, x - side // 2, abs(strains[motion])) / _FINER


def _summit(line: Floats, peak: int) -> float:
    """The shift at the top of the parabola through a peak and its neighbours."""
    if not 0 < peak < len(line) - 1:
        return peak - _REACH
    before, top, after = line[peak - 1 : peak + 2].tolist()
    return peak - _REACH + (after - before) / (2 * (2 * top - before - after) + 1e-9)


@lru_cache(maxsize=16)
def _usual_motions(shape: tuple[int, ...]) -> NDArray[np.intp]:
    return _motions(shape, _STRAINS)


def _motions(shape: tuple[int, ...], strains: NDArray[np.complexfloating]) -> NDArray[np.intp]:
    """(strains, cells down, cells across, 2): each cell's shift, down and across."""
    middles = (np.arange(_CELLS) + 0.5) / _CELLS - 0.5
    places = shape[0] * middles[:, None] + 1j * shape[1] * middles
    places /= math.hypot(*shape) / math.sqrt(12)
    shifts = np.multiply.outer(strains, places)
    return np.rint(np.stack([shifts.real, shifts.imag], axis=-1)).astype(np.intp)


@kernel()
def _sum_cells(surfaces: Floats, motions: NDArray[np.intp]) -> Floats:
    """(motions, shifts down, shifts across): the correlation of the whole under each motion."""
    side = surfaces.shape[2]
    sums = np.zeros((len(motions), side, side), np.float32)
    for motion, down, across in np.ndindex(motions.shape[:3]):
        dy, dx = motions[motion, down, across]
        for y in range(max(-dy, 0), min(side - dy, side)):
            for x in range(max(-dx, 0), min(side - dx, side)):
                sums[motion, y, x] += surfaces[down, across, y + dy, x + dx]
    return sums
