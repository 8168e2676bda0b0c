"""The method on a CPU, without torch."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import for_kernels
from fusion.engine.warmth.cells import STRAIGHT, Filters, enlarged, reduced
from fusion.methods.learned.files import Arrays
from fusion.methods.learned.pyramid.kernels import (
    SPAN,
    Coarser,
    Rules,
    add_band,
    convolve,
    lift_bodies,
    yield_to_infrared,
)
from fusion.methods.learned.pyramid.lift import Lift
from fusion.methods.learned.pyramid.mixing import IN_GLARE, OVERLAPS, Mixer
from fusion.methods.learned.pyramid.tone import Tone


def fuse_planes(planes: Iterable[NDArray[Any]], tone: Tone, weights: Arrays) -> NDArray[Any]:
    """Two planes of floats in [0, 1], or of 8-bit levels, give one of the same kind."""
    infrared, visible = map(for_kernels, planes)
    *of_infrared, infrared_cells = reduced(infrared, tone.infrared)
    *of_visible, visible_cells = reduced(visible, tone.visible)
    mixer = Mixer(infrared_cells, visible_cells, tone)
    fused, band_weights = mixer.mixing(_answers(mixer.cues(), weights))

    levels = [(infrared, visible), *zip(of_infrared, of_visible, strict=True)]
    levels.append((infrared_cells.level, visible_cells.level))
    own_curves = tuple(curve.for_kernels(visible.dtype) for curve in (tone.infrared, tone.visible))
    glare = *tone.glare, IN_GLARE * tone.dazzled
    yielded = None
    for index in reversed(range(len(OVERLAPS))):
        level, below = levels[index : index + 2]
        at_half = (enlarged(each, 4 >> index, fused.shape) for each in band_weights[index])
        coarser = Coarser(*map(np.ascontiguousarray, (*below, *at_half, fused)))
        if yielded is not None:
            yield_to_infrared(yielded, coarser.infrared_weight, coarser.visible_weight)
        curves, softness = ((STRAIGHT,) * 2, 0) if index else (own_curves, tone.softness)
        rules = Rules(*map(np.float32, (OVERLAPS[index], tone.noise, *glare, softness)))
        fused = np.empty_like(level[0])
        add_band(tuple(map(for_kernels, level)), curves, coarser, rules, fused)
        if index == 1:
            lift = tuple(map(for_kernels, Lift.of(below[0], coarser.fused, tone)))
            shares = lift_bodies(level[0], lift, fused)
            if tone.colour < 1:
                yielded = Filters.largest(shares, 3)
                yielded *= 1 - tone.colour
    return fused


def _answers(cues: list[Floats], weights: Arrays) -> Floats:
    """As `Network.answers`."""

    def layer(name: str, maps: Iterable[Floats], floor: float = 0) -> Floats:
        taps, bias, planes = weights[f"{name}.weight"], weights[f"{name}.bias"], list(maps)
        (rows, cols), margin = planes[0].shape, taps.shape[2] // 2
        spare = -cols % SPAN
        padded = np.empty((len(planes), rows + 2 * margin, cols + spare + 2 * margin), np.float32)
        for plane, out in zip(planes, padded, strict=True):
            cv2.copyMakeBorder(plane, *(margin,) * 3, margin + spare, cv2.BORDER_REPLICATE, out)
        result = np.empty((len(taps), rows, cols + spare), np.float32)
        convolve(padded, np.moveaxis(taps, 0, -1).copy(), bias.copy(), np.float32(floor), result)
        return result[..., :cols]

    fine = layer("fine_in", cues)
    coarse = layer("coarse_in", map(Filters.halved, fine))
    coarse = layer("coarse_out", coarse)
    joined = (a + enlarged(b, 2, a.shape) for a, b in zip(fine, coarse, strict=True))
    return np.tanh(layer("answer", layer("fine_out", joined), -np.inf))
