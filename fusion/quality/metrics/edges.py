"""How well the sources' edges survive in the fused image, and which edges it makes up.

Sobel responses of 8-bit images are exact in float32, and numpy vectorises its exponential;
the result is within 1e-6 of a float64 one.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion._support.compiled import kernel
from fusion.quality.metrics.scene import Scene
from fusion.quality.metrics.tiles import Grey, Region, read_framed, tiles


class _Edges(NamedTuple):
    strength: AnyFloats
    angle: AnyFloats


def edge_transfer(scene: Scene) -> float | None:
    """Xydeas and Petrovic: ``sum Q g / sum g`` over sources and pixels, for Sobel strengths g.

    With the Sobel angle ``a = arctan(-dy / dx)``, and f marking the fused image's values::

        G = min(g, gf) / max(g, gf)
        D = 1 - |a - af| / (pi / 2)
        Q = 0.9994 sigmoid(15 (G - 0.5)) * 0.9879 sigmoid(22 (D - 0.8))

    A perfect copy scores 0.9748, and sources without edges 0. The image is surrounded by zeros.
    Pixels next to an invalid one are left out; None if that leaves nothing.
    """
    kept = present = 0.0
    anything_scored = False
    for region in tiles(scene.fused.shape):
        fused = _find_edges(scene.fused, scene.valid, region, outside=0)
        anything_scored |= fused.strength.size > 0
        for plane in scene.sources:
            source = _find_edges(plane, scene.valid, region, outside=0)
            kept += float(np.sum(_preservation(source, fused) * source.strength))
            present += float(np.sum(source.strength))
    if not anything_scored:
        return None
    return kept / present if present else 0.0


def fusion_artefacts(scene: Scene) -> float | None:
    """Shreyamsha Kumar: the share of edge weight lost where the fused edge is stronger than all.

    With G as above, strengths divided by 8, and the image mirrored at its border::

        D = ||a - af| - pi / 2| / (pi / 2)
        Q = sqrt(0.9999 sigmoid(19 (G - 0.5)) * 0.9995 sigmoid(22 (D - 0.5)))

    The loss is 1 - Q. An edge weighs g^1.5 from a strength of 2, and 0.001 below.
    """
    lost = present = 0.0
    for region in tiles(scene.fused.shape):
        fused = _find_edges(scene.fused, scene.valid, region, outside="mirror")
        losses, strongest = np.zeros((2, *fused.strength.shape), np.float32)
        for plane in scene.sources:
            source = _find_edges(plane, scene.valid, region, outside="mirror")
            strength = source.strength / 8
            weight = np.where(strength >= 2, strength * np.sqrt(strength), 0.001)
            losses += _loss(source, fused) * weight
            present += float(weight.sum())
            np.maximum(strongest, source.strength, out=strongest)
        lost += float(np.sum(losses * (fused.strength > strongest)))
    return lost / present if present else None


def _find_edges(
    plane: Grey, valid: Mask | None, region: Region, *, outside: float | Literal["mirror"]
) -> _Edges:
    """Take Sobel at the pixels of a region whose whole neighbourhood is valid."""
    framed = read_framed(plane, valid, region, outside=outside)
    strength, angle = np.empty((2, framed.shape[0] - 2, framed.shape[1] - 2), np.float32)
    _sobel(framed, strength, angle)
    if valid is not None:
        known = ~np.isnan(strength + framed[1:-1, 1:-1])  # Sobel never reads the centre.
        strength, angle = strength[known], angle[known]
    return _Edges(strength, angle)


def _preservation(source: _Edges, fused: _Edges) -> AnyFloats:
    angle_match = 1 - np.abs(source.angle - fused.angle) / (math.pi / 2)
    strength_kept = 0.9994 / (1 + np.exp(-15 * (_strength_match(source, fused) - 0.5)))
    angle_kept = 0.9879 / (1 + np.exp(-22 * (angle_match - 0.8)))
    return strength_kept * angle_kept


def _loss(source: _Edges, fused: _Edges) -> AnyFloats:
    angle_match = np.abs(np.abs(source.angle - fused.angle) / (math.pi / 2) - 1)
    strength_kept = 0.9999 / (1 + np.exp(-19 * (_strength_match(source, fused) - 0.5)))
    angle_kept = 0.9995 / (1 + np.exp(-22 * (angle_match - 0.5)))
    return 1 - np.sqrt(strength_kept * angle_kept)


def _strength_match(source: _Edges, fused: _Edges) -> AnyFloats:
    # No edge is weaker than 1, so the floor changes only 0/0, which neither metric counts.
    stronger = np.maximum(source.strength, fused.strength).clip(min=1)
    return np.minimum(source.strength, fused.strength) / stronger


@kernel()
def _sobel(framed: AnyFloats, strength: AnyFloats, angle: AnyFloats) -> None:
    """Fill in the gradient's length and its angle, which is +pi/2 where dx = 0."""
    for row in range(strength.shape[0]):
        above, middle, below = framed[row], framed[row + 1], framed[row + 2]
        for col in range(strength.shape[1]):
            left = above[col] + 2 * middle[col] + below[col]
            right = above[col + 2] + 2 * middle[col + 2] + below[col + 2]
            upper = above[col] + 2 * above[col + 1] + above[col + 2]
            lower = below[col] + 2 * below[col + 1] + below[col + 2]
            dx, dy = np.float32(right - left), np.float32(lower - upper)
            strength[row, col] = np.sqrt(dx * dx + dy * dy)
            angle[row, col] = _arctan(-dy, dx) if dx != 0 else math.pi / 2


@kernel(inline=True)
def _arctan(rise: np.float32, run: np.float32) -> np.float32:
    """Give ``arctan(rise / run)`` to float32 precision, in a form that vectorises as libm's won't.

    Adding the hypotenuse to the run halves the angle. After two halvings the tangent is below
    0.42, where eight terms of Taylor's series are enough.
    """
    rise, run = (rise if run > 0 else -rise), abs(run)
    run += np.sqrt(run * run + rise * rise)
    run += np.sqrt(run * run + rise * rise)
    tangent = rise / run
    series = np.float32(0)
    for power in range(15, 0, -2):
        series = np.float32(1 / power) - tangent * tangent * series
    return np.float32(4) * tangent * series
