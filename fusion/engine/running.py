"""Running a method over a scene, a tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from fusion.engine.colour import luminance, relight
from fusion.engine.colouring import Colouring
from fusion.engine.eight_bit import as_bytes, luminance_of_bytes, relit_bytes
from fusion.engine.rim import faded, sparing_bodies
from fusion.engine.tiles import Region, Shape, Tile, cut_tiles, scaled, shape_of, whole
from fusion.engine.warmth.cells import CELL
from fusion.engine.warmth.tint import Tint
from fusion.errors import InputError
from fusion.method import Method, Toning
from fusion.scene.scene import Scene
from fusion.sources.source import Image, Pixels, both

_WINDOW_SIDE = 1024
_WINDOW_VALUES = 32 * 2**20  # Deep stacks and many bands get smaller windows.
_HALOS_PER_WINDOW = 5


@dataclass(frozen=True)
class Engine:
    """A method that has surveyed a scene. Any region gives the pixels that the whole would."""

    scene: Scene
    method: Method
    context: Any
    colours: bool = True
    """If not, a method that `paints` gives only its luminance."""

    @classmethod
    def surveying(cls, scene: Scene, method: Method) -> "Engine":
        return cls(scene, method, method.survey(scene))

    @classmethod
    def sharing(cls, scene: Scene, method: Method, context: Any) -> "Engine":
        """With the context of a survey that was made elsewhere."""
        return cls(scene, method, method.adapt(context, scene))

    @property
    def shape(self) -> Shape:
        """Of the result."""
        return shape_of(scaled(whole(self.scene.shape), self.method.scale))

    @property
    def bands(self) -> int:
        """Of the result."""
        return 3 if self.method.paints and self.colours else self.scene.bands

    @property
    def halo(self) -> int:
        reach = self.method.halo_for(self.context) * self.scene.halo_unit
        if self.scene.rim and self._toning:
            reach += self.scene.rim.body_side()
        if self._colouring:
            reach = self._colouring.halo_with(reach)
        return math.ceil(reach) + self.scene.task.halo

    @property
    def window_side(self) -> int:
        bands = sum(source.bands for source in self.scene.sources)
        side = min(_WINDOW_SIDE, math.isqrt(_WINDOW_VALUES // bands))
        side = max(side, _HALOS_PER_WINDOW * self.halo)
        if self.scene.task.is_stack and max(self.scene.shape) > self.scene.largest_side:
            return min(side, max(self.scene.largest_side - 2 * self.halo, self.halo))
        return side

    def fuse(self, region: Region, side: int | None = None) -> Iterator[tuple[Region, Pixels]]:
        """Fuse a region of the scene in windows, and say where in the result each belongs."""
        side = side or self.window_side
        for tile in cut_tiles(self.scene.shape, side, self.halo, self._lattice, region):
            pixels = self._fuse_bytes(tile) if self._stays_in_bytes else self._fuse_tile(tile)
            yield scaled(tile.write, self.method.scale), pixels

    @property
    def _lattice(self) -> int:
        return math.lcm(self.method.lattice, CELL if self._colouring else 1)

    @cached_property
    def _colouring(self) -> Colouring | None:
        scene = self.scene
        own = self.method.colouring(self.context) if self.bands == 3 else None
        if scene.task.marks_warm and not self.method.paints:
            if (bands := scene.sources[scene.task.template].bands) not in (1, 3):
                raise InputError(
                    f"--mark-warm needs a grey or RGB visible, not {bands} bands: use --bands"
                )
            return Tint.marking(scene.glimpse().planes[0]).beside(own)
        return own

    @cached_property
    def _toning(self) -> Toning | None:
        return self.method.toning(self.context) if self.scene.rim else None

    @property
    def _stays_in_bytes(self) -> bool:
        return (
            self.method.prefers_bytes and self.scene.task.only_relights and self.scene.is_in_bytes
        )

    def _fuse_bytes(self, tile: Tile) -> Pixels:
        # A source that is computed from another may give its levels as floats.
        images = [as_bytes(source.read(tile.read).values) for source in self.scene.sources]
        planes = list(map(luminance_of_bytes, images))
        [fused] = self.method.fuse_frames([planes], self.context)
        relit = relit_bytes(images[1], planes[1], fused)
        return Pixels(self._coloured(relit, planes[0], fused)[tile.keep])

    def _coloured(self, image: Image, infrared: Image, fused: Image) -> Any:
        if not self._colouring:
            return image
        as_rgb = np.s_[..., ::-1] if self.scene.is_blue_first else ...
        return self._colouring.applied(image[as_rgb], infrared, fused)[as_rgb]

    def _fuse_tile(self, tile: Tile) -> Pixels:
        scene, scale = self.scene, self.method.scale
        images, window = scene.read(tile.read)
        if not window.valid.all() and window.valid[tile.keep].any():
            # A gap within the halo is filled from the nearest valid pixel, which may lie beyond it.
            halo = math.ceil(self.halo * (1 + math.sqrt(2)))
            [tile] = cut_tiles(scene.shape, max(scene.shape), halo, self._lattice, tile.write)
            images, window = scene.read(tile.read)
        planes, valid, keep = window.planes, window.valid, scaled(tile.keep, scale)
        if scale > 1:
            images, enlarged = scene.enlarged(scale).read(scaled(tile.read, scale))
            planes, valid = enlarged.planes, enlarged.valid

        if valid[keep].any():
            fused = np.ascontiguousarray(self.method.fuse(window, self.context), np.float32)
            expected = (scene.bands, *valid.shape) if scene.task.sharpens else valid.shape
            if fused.shape != expected or not _is_finite(fused):
                raise ValueError(f"{type(self.method).__name__} gave no finite array of {expected}")
            if scene.rim and not self.method.paints:  # A palette tells degrees, and must not fade.
                weights = scene.rim.weights(scaled(tile.read, scale), 1 / scale)
                own = planes[1]
                if self._toning:
                    own = self._toning(own)
                    weights = sparing_bodies(weights, fused, own, scene.rim.body_side(1 / scale))
                fused = faded(fused, own, weights)
            restored = scene.task.restore_colour(images, planes, fused)
            restored = self._coloured(restored, planes[0], fused)
            values = scene.value_range.from_unit(restored, scene.dtype)[keep]
        else:
            values = np.zeros((*shape_of(keep), self.bands), scene.dtype)
        pixels = Pixels(values, both(valid[keep]))
        if pixels.valid is None or scene.task.sharpens:
            return pixels
        # Where only the other source is missing, or under a mask, the template shows alone.
        template = scene.backdrop(scale).read(scaled(tile.write, scale))
        alone = self._toned(template.values[..., : self.bands], scaled(tile.write, scale))
        np.copyto(values, alone, "unsafe", where=~pixels.valid[..., None])
        return Pixels(values, both(template.valid))

    def _toned(self, template: Image, region: Region) -> Image:
        """Under its own masks it stays as it is."""
        if not self._toning:
            return template
        scene = self.scene.enlarged(self.method.scale)
        source, image = scene.sources[scene.task.template], scene.value_range.to_unit(template)
        relit = relight(image, self._toning(luminance(image)))
        toned = scene.value_range.from_unit(relit, scene.dtype)
        clear = source.read(region).valid if source.has_gaps else None
        return toned if clear is None else np.where(clear[..., None], toned, template)


def _is_finite(planes: Image) -> bool:
    return math.isfinite(cv2.sumElems(planes.reshape(-1, planes.shape[-1]))[0])


def fuse_scene(scene: Scene, method: Method, tile_side: int | None = None) -> Image:
    """Fuse a scene into (rows, cols, bands): a masked array if it has pixels without data."""
    engine = Engine.surveying(scene, method)
    return joined(engine, engine.fuse(whole(scene.shape), tile_side))


def joined(engine: Engine, parts: Iterator[tuple[Region, Pixels]]) -> Image:
    values = np.empty((*engine.shape, engine.bands), engine.scene.dtype)
    missing = np.zeros(engine.shape, bool)
    for region, pixels in parts:
        values[region] = pixels.values
        if pixels.valid is not None:
            missing[region] = ~pixels.valid
    if missing.all():
        raise InputError("no pixel has data in every source")
    if not missing.any():
        return values
    values[missing] = np.nan if values.dtype.kind == "f" else 0
    return np.ma.MaskedArray(values, np.repeat(missing[..., None], values.shape[2], axis=2))
