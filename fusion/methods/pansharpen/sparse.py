"""Pan-sharpening with coupled dictionaries cut from the scene's own pan, after SparseFI."""

from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.methods.pansharpen.filters import Doubles, gaussian
from fusion.methods.pansharpen.grids import DETAIL_REACH, Axis, Grids, detail_of
from fusion.methods.pansharpen.method import Sharpened, Sharpening
from fusion.methods.pansharpen.patch_codes import Blend, Indices, Ridge, add_patches, code_patches
from fusion.methods.pansharpen.sensor import Sensor
from fusion.methods.pansharpen.statistics import NEGLIGIBLE, SurveyPixels, regress, typical_energy
from fusion.methods.pansharpen.synthetic import mix

_TAPER = gaussian(2.0)[2:-2]
_PATCH_RADIUS = len(_TAPER) // 2
_STEP = 3  # Coarse pixels from one patch to the next.
_SHIFTS = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]  # In fine pixels.


@stored_as("sparse-pansharpen")
class SceneCode(NamedTuple):
    sensor: Sensor
    weights: Doubles
    """(bands, sharp bands): the one code that fits the whole scene best."""
    ridges: Doubles
    """What it costs a patch to depart from that code, for the atoms of each sharp band."""


class SparsePansharpen(Sharpening):
    """Patches of each band are coded on coarse patches of the pan, and rebuilt from fine ones.

    A patch's atoms are the sharp bands at its own place, and one fine pixel to each side. Each is
    a pair: its detail as the sensor would see it (D_low), and the detail that the sensor loses
    (D_high). With x0 the code of the whole scene, a band's detail y is coded by
    ``min |y - D_low (x0 + x)|^2 + ridge |x|^2  s.t.  |x|_0 <= max_atoms``, and ``D_high (x0 + x)``
    is added to the restored band. SparseFI takes hundreds of atoms from further away.
    """

    class Settings(Sharpening.Settings):
        max_atoms: int = Field(3, ge=1, le=16, description="most atoms in a patch's code")
        shrinkage: float = Field(
            0.3, gt=0, le=1e6, description="pull of each patch's code toward that of the scene"
        )

    settings: Settings
    reach = _STEP + _PATCH_RADIUS + DETAIL_REACH + 1

    def fit(self, pixels: SurveyPixels, sensor: Sensor) -> SceneCode:
        sharp = pixels.sharp_detail(sensor.blur)
        ridges = self.settings.shrinkage * typical_energy(sharp) / sensor.agreement + NEGLIGIBLE
        return SceneCode(sensor, regress(pixels.band_detail(), sharp), ridges)

    def sharpen(self, grids: Grids, fit: SceneCode) -> Sharpened:
        sensor, (rows, cols), planes = fit.sensor, grids.sharp.shape[1:], range(len(grids.sharp))
        corners = np.array([(plane, 1 + y, 1 + x) for (y, x), plane in product(_SHIFTS, planes)])
        padded, reduce = _padded(grids.sharp), grids.reducer(sensor.blur)
        reduced = np.stack([reduce(padded[k, y : y + rows, x : x + cols]) for k, y, x in corners])
        low_atoms = detail_of(reduced)
        high_atoms = sensor.lost_detail(grids, grids.sharp, reduced[planes])

        residuals = detail_of(grids.bands) - mix(fit.weights, low_atoms[planes])
        # Where the sources disagree, nearly equal atoms would fit that with huge coefficients.
        ridge = Ridge(fit.ridges[corners[:, 0]], relative=(4 * (1 - sensor.agreement)) ** 2)
        codes = code_patches(
            residuals,
            low_atoms,
            ridge,
            _patch_pixels(grids.rows),
            _patch_pixels(grids.cols),
            _TAPER,
            self.settings.max_atoms,
        )
        fused = sensor.restore(grids, grids.bands)
        fused += mix(fit.weights, high_atoms)
        blends = _blend(grids.rows), _blend(grids.cols)
        add_patches(fused, _padded(high_atoms), corners, codes, *blends)
        return Sharpened(fused, mix(fit.weights, grids.sharp), mix(fit.weights, reduced[planes]))


def _padded(planes: Floats) -> Floats:
    return np.pad(planes, [(0, 0), (1, 1), (1, 1)], mode="edge")


def _patch_centres(axis: Axis) -> Indices:
    """Coarse pixels on a lattice of the scene, from before the window's first to past its last."""
    return np.arange((axis.coarse.start - 1) // _STEP * _STEP, axis.coarse.stop + _STEP, _STEP)


def _patch_pixels(axis: Axis) -> Indices:
    around = _patch_centres(axis)[:, None] + np.arange(-_PATCH_RADIUS, _PATCH_RADIUS + 1)
    return (around - axis.coarse.start).clip(0, len(axis.coarse) - 1)


def _blend(axis: Axis) -> Blend:
    """Each patch fades out linearly by the centres of its neighbours."""
    centres = axis.corner + axis.ratio * (_patch_centres(axis) + 0.5) - 0.5
    reach = _STEP * axis.ratio
    starts, stops = (
        np.ceil(edge).astype(np.intp).clip(axis.fine.start, axis.fine.stop)
        for edge in (centres - reach, centres + reach)
    )
    pixels = starts[:, None] + np.arange((stops - starts).max())
    weights = 1 - np.abs(pixels - centres[:, None]) / reach
    return Blend(starts - axis.fine.start, stops - axis.fine.start, weights.astype(np.float32))
