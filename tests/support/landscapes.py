"""Scenes with a known answer, on grids of any ratio and offset, and a way to fuse them in tiles."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fusion.engine.tiles import cut_tiles
from fusion.method import Coarse, Window
from fusion.methods.pansharpen.gram_schmidt import GramSchmidt
from fusion.methods.pansharpen.grids import Grids
from fusion.methods.pansharpen.local_regression import LocalRegression
from fusion.methods.pansharpen.modulation import Brovey, HighPassModulation
from fusion.methods.pansharpen.sparse import SparsePansharpen

METHODS = [GramSchmidt, LocalRegression, SparsePansharpen]
CLASSICS = [Brovey, HighPassModulation]
ONE_COUNT = 1 / 65535


def landscape(rows, cols, bands=4, seed=0):
    """Sharp-edged brightness at every scale, under colours that change more slowly."""
    random = np.random.default_rng(seed)

    def field(sigma):
        smooth = cv2.GaussianBlur(random.normal(size=(rows + 8, cols + 8)), (0, 0), sigma)
        return (smooth / smooth.std())[:rows, :cols]

    brightness = 0.45 + 0.08 * np.sign(field(3)) + 0.04 * field(0.8)
    tints = [0.6 + 0.15 * band + 0.03 * field(6) for band in range(bands)]
    return (brightness * np.array(tints)).astype(np.float32)


def footprints(size, ratio, corner):
    """(coarse, fine): the share of each fine pixel in each coarse one, edge pixels repeating."""
    starts = corner + ratio * np.arange(math.ceil((size - corner) / ratio))[:, None]
    edges = np.concatenate([[-np.inf], np.arange(1, size), [np.inf]])
    return np.diff(np.clip(edges, starts, starts + ratio)) / ratio


def observe(truth, ratio=4, corner=(0, 0), blur=0.4, sharp=None):
    """The whole scene as a window, with the bands' mean as its pan unless `sharp` is given."""
    sharp = truth.mean(axis=0, keepdims=True) if sharp is None else sharp
    blurred = [cv2.GaussianBlur(band, (0, 0), blur * ratio) if blur else band for band in truth]
    rows, cols = (footprints(truth.shape[1 + axis], ratio, corner[axis]) for axis in (0, 1))
    bands = (rows @ np.array(blurred) @ cols.T).astype(np.float32)
    coarse = Coarse(bands, np.ones(bands.shape[1:], bool), (0, 0), corner, (ratio, ratio))
    return Window(sharp, np.ones(truth.shape[1:], bool), (0, 0), (1, ratio), (0, 0), coarse)


def cut(scene, region):
    """A window of the scene, with only the coarse pixels that it touches."""
    coarse = scene.coarse
    under = tuple(
        slice(
            max(math.floor((part.start - corner) / size), 0), math.ceil((part.stop - corner) / size)
        )
        for part, corner, size in zip(region, coarse.grid_corner, coarse.pixel_size, strict=True)
    )
    coarse = replace(
        coarse,
        bands=coarse.bands[:, *under],
        valid=coarse.valid[under],
        origin=(under[0].start, under[1].start),
    )
    return replace(
        scene,
        planes=scene.planes[:, *region],
        valid=scene.valid[region],
        origin=(region[0].start, region[1].start),
        coarse=coarse,
    )


@dataclass
class Sample:
    parts: list
    shape: tuple

    def windows(self):
        return self.parts


def sharpen(method_class, scene, tile=10**6, sample=None, **settings):
    method = method_class(method_class.Settings(**{"calibrate": True} | settings))
    context = method.survey(Sample(sample or [scene], scene.valid.shape))
    halo = math.ceil(method.halo_for(context) * max(scene.coarse.pixel_size))
    result = np.empty((len(scene.coarse.bands), *scene.valid.shape), np.float32)
    for part in cut_tiles(scene.valid.shape, tile, halo):
        fused = method.fuse(cut(scene, part.read), context)
        assert fused.dtype == np.float32
        result[:, *part.write] = fused[:, *part.keep]
    return result


def enlarged(scene):
    grids = Grids(scene)
    return grids.enlarge(grids.bands)


def rms(difference):
    return np.sqrt(np.mean(np.square(difference, dtype=float)))
