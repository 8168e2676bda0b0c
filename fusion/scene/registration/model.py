"""The ways in which two sensors' pictures may differ, and how far each usually goes."""

from typing import Literal, NamedTuple, Self

import numpy as np

from fusion.engine.tiles import Shape
from fusion.scene.registration.geometry import Doubles, Matrix
from fusion.sources.resampling import Affine, Coordinates
from fusion.sources.warps import Transform, Warp, lens_of

Kind = Literal["shift", "affine", "auto"]

SHIFT, TURN_AND_SCALE, STRAIN = slice(0, 2), slice(2, 4), slice(4, 6)
PERSPECTIVE, BEND = slice(6, 8), slice(8, 9)
SPREADS = {
    "shift": np.array([1, 1, 0, 0, 0, 0, 0, 0, 0.0]),
    "affine": np.array([1, 1, 1, 1, 0.05, 0.05, 0, 0, 0]),
    "auto": np.array([1, 1, 1, 1, 0.004, 0.004, 0.004, 0.004, 0.04]),
}
"""Of each term among real cameras, in radii of the lens. A term without any stays at 0."""
ASKEW = np.array([1, 1, 1, 1, 0.03, 0.03, 0.03, 0.03, 0.1])
"""The spreads for sensors that look different ways, or whose picture was squeezed."""
_NUDGE = 1e-5


class Model(NamedTuple):
    """A rough transform onto the moving image's lens, and nine terms that correct it there."""

    to_lens: Matrix
    from_lens: Affine
    terms: Doubles

    @classmethod
    def starting(cls, transform: Affine, moving: Shape) -> Self:
        from_lens = lens_of(moving)
        return cls((from_lens.inverse() @ transform).matrix, from_lens, np.zeros(9))

    @property
    def transform(self) -> Transform:
        return Warp.of(self._homography(self.terms), self.terms[8], self.from_lens)

    def motions(self, x: Coordinates, y: Coordinates) -> Doubles:
        """(places, 2, terms): how far each term moves what the fixed image meets at its places."""

        def landing(terms: Doubles, right: float = 0, down: float = 0) -> Doubles:
            warp = Warp(tuple(self._homography(terms).ravel().tolist()), terms[8], self.from_lens)
            return np.array(warp(x + right, y + down))

        here = landing(self.terms)
        by_place = [landing(self.terms, *nudge) - here for nudge in _NUDGE * np.eye(2)]
        by_term = [landing(self.terms + nudge) - here for nudge in _NUDGE * np.eye(9)]
        return np.asarray(np.linalg.solve(np.transpose(by_place), np.transpose(by_term)))

    def _homography(self, terms: Doubles) -> Matrix:
        right, down, turn, scale, stretch, shear, *lean, _ = terms
        correction = [
            [1 + scale + stretch, shear - turn, right],
            [shear + turn, 1 + scale - stretch, down],
            [*lean, 1],
        ]
        return np.array(correction) @ self.to_lens
