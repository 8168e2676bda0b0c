"""A stack as a method sees it. Metrics and checks see the frames as they were given."""

from functools import cached_property

import numpy as np

from fusion._support.arrays import Floats
from fusion.engine.tiles import Region, shape_of
from fusion.method import Window
from fusion.scene.scene import Scene
from fusion.scene.stacks.levelling import Levelling, find_levelling
from fusion.scene.stacks.specks import place_of
from fusion.sources.masks import outside
from fusion.sources.source import both
from fusion.sources.warps import tangent_of


class StackScene(Scene):
    @cached_property
    def levelling(self) -> Levelling:
        """Found for each stack anew, never for a camera: a flash varies from shot to shot."""
        if not self.task.levels_frames:
            return Levelling()
        return find_levelling(self.sources, self.value_range)

    @property
    def warnings(self) -> tuple[str, ...]:
        return *super().warnings, *self.levelling.warnings

    def read(self, region: Region) -> tuple[list[Floats], Window]:
        reference, levels, left_out = self.levelling
        frames, masks = self._read_in_unit(region)
        for number, level in levels.items():
            frames[number] = level.applied(frames[number], frames[reference])
        if specks := self.calibration.specks:
            for number, transform in enumerate(self.calibration.transforms):
                places = [place_of(speck, tangent_of(transform)) for speck in specks]
                masks[number] = both(masks[number], outside(places, region))
        for number in left_out:
            masks[number] = np.zeros(shape_of(region), bool)
        return self._with_window(frames, masks, region)
