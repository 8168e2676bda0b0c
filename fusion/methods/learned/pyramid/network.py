"""The whole method in PyTorch. Maps are (count, channels, rows, cols), with the infrared first."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fusion._support.curves import between
from fusion.engine.warmth.cells import Cells, Filters
from fusion.engine.warmth.light import Light
from fusion.methods.learned.pyramid.lift import Lift
from fusion.methods.learned.pyramid.mixing import IN_GLARE, OVERLAPS, Mixer
from fusion.methods.learned.pyramid.tone import Tone
from fusion.methods.learned.pyramid.weights import LAYERS


class _TensorFilters(Filters):
    @staticmethod
    def mean(maps: Any, side: int) -> Any:
        return functional.avg_pool2d(_padded(maps, side // 2), side, 1)

    @staticmethod
    def largest(maps: Any, rows: int, cols: int | None = None) -> Any:
        cols = cols or rows
        return functional.max_pool2d(maps, (rows, cols), 1, (rows // 2, cols // 2))

    @staticmethod
    def halved(maps: Any) -> Any:
        return _halved(maps)

    @staticmethod
    def doubled(maps: Any, like: Any) -> Any:
        return enlarged(maps, 2, like)


class Pyramids:
    """Both sources on their curves, at four sizes."""

    def __init__(self, pairs: Tensor, tone: Tone) -> None:
        infrared, visible = pairs.contiguous().chunk(2, 1)
        self.levels = [torch.cat([tone.infrared.of(infrared), tone.visible.of(visible)], 1)]
        for _ in OVERLAPS:
            self.levels.append(_halved(self.levels[-1]))
        maps = self.levels[-1], *_structure_tensor(self.levels[1])
        sources = (Cells(*(each[:, n : n + 1] for each in maps)) for n in range(2))
        self.mixer = Mixer(next(sources), next(sources), tone, _TensorFilters)

    def mixed(self, answers: Tensor) -> Tensor:
        """The result, not yet held within [0, 1]."""
        (fused, weights), tone = self.mixer.mixing(answers.split(1, 1)), self.mixer.tone
        yielded = None
        for index in reversed(range(len(OVERLAPS))):
            level, coarser = self.levels[index : index + 2]
            at_half = enlarged(torch.cat(weights[index], 1), 4 >> index, coarser)
            if yielded is not None:
                at_half = between(at_half, at_half.new_tensor([1, 0]).view(2, 1, 1), yielded)
            for_infrared, for_visible = enlarged(at_half, 2, level).chunk(2, 1)
            least = IN_GLARE * tone.dazzled * tone.whiteness(level[:, 1:])
            both = torch.cat([torch.maximum(for_infrared, least), for_visible], 1)
            bands = both * (level - enlarged(coarser, 2, level))
            energies = _summed_3x3(bands * bands)
            shares = energies * (OVERLAPS[index] / (energies.sum(1, keepdim=True) + 9 * tone.noise))
            below = fused
            fused = enlarged(below, 2, level) + (shares.clamp(max=1) * bands).sum(1, keepdim=True)
            if index == 1:
                lift = Lift.of(coarser[:, :1], below, tone, _TensorFilters)
                fused, yielded = lift.applied(level[:, :1], fused, _TensorFilters)
                yielded = (1 - tone.colour) * yielded
        return fused


class Network(nn.ModuleDict):
    """A U-Net over cells, with two sizes that are joined by a sum."""

    def __init__(self) -> None:
        super().__init__(
            {
                name: nn.Conv2d(inputs, outputs, side, padding=side // 2, padding_mode="replicate")
                for name, (outputs, inputs, side, _) in LAYERS.items()
            }
        )
        for weights in self["answer"].parameters():
            nn.init.zeros_(weights)

    def forward(self, pairs: Tensor, pool: Callable[[Tensor], Tensor], colour: Tensor) -> Tensor:
        """With the survey. `pool` gives the scene's mean of any map."""
        return self.fuse(pairs, Tone.of(Light.of(pairs[:, :1], pairs[:, 1:], colour, pool)))

    def fuse(self, pairs: Tensor, tone: Tone) -> Tensor:
        pyramids = Pyramids(pairs, tone)
        return tone.clipped(pyramids.mixed(self.answers(pyramids.mixer)))

    def answers(self, mixer: Mixer) -> Tensor:
        fine = self["fine_in"](torch.cat(mixer.cues(), 1)).relu()
        coarse = self["coarse_out"](self["coarse_in"](_halved(fine)).relu()).relu()
        fine = self["fine_out"](fine + enlarged(coarse, 2, fine)).relu()
        return self["answer"](fine).float().tanh().contiguous()


def tone_of(lights: Tensor) -> Tone:
    """From a row of the fields of `Light` for each scene."""
    return Tone.of(Light(*lights[..., None, None].split(1, 1)))


def enlarged(maps: Tensor, factor: int, like: Tensor) -> Tensor:
    large = functional.interpolate(maps, scale_factor=factor, mode="bilinear")
    return large[..., : like.shape[2], : like.shape[3]]


def _padded(maps: Tensor, margin: int) -> Tensor:
    return functional.pad(maps, (margin,) * 4, "replicate")


def _halved(maps: Tensor) -> Tensor:
    taps = maps.new_tensor([1, 3, 3, 1]) / 8
    square = torch.outer(taps, taps).repeat(int(maps.shape[1]), 1, 1, 1)  # Known to an export.
    padded = functional.pad(maps, (1, 2, 1, 2), "replicate")
    with torch.autocast(maps.device.type, enabled=False):
        return functional.conv2d(padded, square, stride=2, groups=maps.shape[1])


def _summed_3x3(maps: Tensor) -> Tensor:
    padded = _padded(maps, 1)
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]


def _structure_tensor(half: Tensor) -> list[Tensor]:
    def steps(start: Tensor, end: Tensor) -> Tensor:
        return functional.pad(end - start, (0, 4, 0, 4))

    falling = steps(half[..., :-1, :-1], half[..., 1:, 1:])
    rising = steps(half[..., 1:, :-1], half[..., :-1, 1:])
    products = falling**2 + rising**2, falling**2 - rising**2, 2 * falling * rising
    return [functional.avg_pool2d(product, 4) / 2 for product in products]
