"""Fusing each band of a stack on its own, as a microscope's channels need."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fusion.engine.running import Engine
from fusion.engine.tiles import Region
from fusion.method import Method
from fusion.scene.scene import Scene
from fusion.sources.bands import Chosen
from fusion.sources.source import Pixels, both


class ChannelEngine(Engine):
    """Each dye has its own depths, so no band's focus may decide another's.

    Its context is a tuple, with one for each band.
    """

    @classmethod
    def surveying(cls, scene: Scene, method: Method) -> Engine:
        return cls(scene, method, tuple(map(method.survey, _channels(scene))))

    @classmethod
    def sharing(cls, scene: Scene, method: Method, context: Any) -> Engine:
        return cls(scene, method, tuple(map(method.adapt, context, _channels(scene))))

    @property
    def halo(self) -> int:
        return max(engine.halo for engine in self._engines)

    def fuse(self, region: Region, side: int | None = None) -> Iterator[tuple[Region, Pixels]]:
        windows = (engine.fuse(region, side or self.window_side) for engine in self._engines)
        for parts in zip(*windows, strict=True):
            values, masks = zip(*(pixels for _, pixels in parts), strict=True)
            yield parts[0][0], Pixels(np.concatenate(values, axis=2), both(*masks))

    @cached_property
    def _engines(self) -> list[Engine]:
        own = zip(_channels(self.scene), self.context, strict=True)
        return [Engine(channel, self.method, context) for channel, context in own]


def _channels(scene: Scene) -> Iterator[Scene]:
    for band in range(scene.bands):
        frames = [Chosen(frame, [band]) for frame in scene.originals]
        yield type(scene)(scene.task, frames, scene.calibration)
