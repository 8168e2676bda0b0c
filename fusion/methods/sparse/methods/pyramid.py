"""A Laplacian pyramid whose coarsest level is fused by `sr` (Liu, Liu and Wang, 2015)."""

import cv2
import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.boxes import box_sums
from fusion.method import Plane, Window
from fusion.methods import models
from fusion.methods.sparse.method import Shortcut, SparseContext, Step
from fusion.methods.sparse.sr import SparseRepresentation

_FILTER_REACH = 4  # Of all the halving and doubling, in pixels of the coarsest level.


class PyramidSparse(SparseRepresentation):
    """Details are chosen level by level in a Laplacian pyramid, and its base is fused by `sr`."""

    class Settings(SparseRepresentation.Settings):
        step: Step = 1
        shortcut: Shortcut = False  # The base has too few patches for it to pay.
        levels: int = Field(4, ge=1, le=6, description="times that the pyramid halves the image")

    settings: Settings

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings, read_model)
        self.lattice *= 2**settings.levels
        self.halo = (self.halo + _FILTER_REACH) * 2**settings.levels

    def fuse(self, window: Window, context: SparseContext | None) -> Plane:
        return self._fuse_levels(window.planes, self.settings.levels, context)

    def _fuse_levels(self, planes: Floats, levels: int, context: SparseContext | None) -> Plane:
        if levels == 0:
            return self.fuse_planes(planes, context)
        size = planes.shape[2], planes.shape[1]
        halved = np.stack([cv2.pyrDown(plane) for plane in planes])
        details = planes - np.stack([cv2.pyrUp(plane, dstsize=size) for plane in halved])
        coarse = np.ascontiguousarray(self._fuse_levels(halved, levels - 1, context))
        return cv2.pyrUp(coarse, dstsize=size) + _strongest(details)


def _strongest(details: Floats) -> Plane:
    """Take the source with the largest detail nearby, if most of the 3x3 neighbours agree."""
    # Rounded, so that last bits, which differ from tile to tile, seldom break a tie.
    sizes = np.rint(np.abs(details) * 2**12)
    nearby = np.stack([cv2.dilate(size, np.ones((3, 3), np.uint8)) for size in sizes])
    votes = np.stack([box_sums(wins, 1) for wins in nearby == nearby.max(axis=0)])
    return np.take_along_axis(details, votes.argmax(axis=0)[None], axis=0)[0]
