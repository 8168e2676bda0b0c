"""DRF (Xu, Wang and Ma, IEEE Transactions on Instrumentation and Measurement 70, 2021)."""

from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate, l1_loss, leaky_relu

from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.rivals.layers import SceneNorm, chain, convolution
from fusion.methods.learned.scene_means import Pool, by_scene
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.torch_method import BUNDLED, TorchMethod, stretch_setting
from fusion.methods.learned.trainable import Trainable

_INFRARED_MARK = 0.2
"""Added to the infrared's attributes in training, and not in fusing."""


class Disentangled(NamedTuple):
    content: Tensor
    """What both sources show, at a quarter of the size. The paper calls it the scene."""
    skip: Tensor
    attributes: Tensor
    """How this sensor shows it: (count, channels, 1, 1)."""


class Normed(nn.Module):
    """A convolution and its norm. A `step` of 2 halves the size, and one of 0.5 doubles it."""

    def __init__(self, inputs: int, outputs: int, step: float = 1) -> None:
        super().__init__()
        self.enlarges = step < 1
        self.convolution = convolution(inputs, outputs, stride=max(int(step), 1))
        self.norm = SceneNorm(outputs, across_channels=self.enlarges)

    def forward(self, maps: Tensor, pool: Pool) -> Tensor:
        if self.enlarges:  # The authors' transposed convolution draws a chequer on flat ground.
            maps = interpolate(maps, scale_factor=2)
        return self.norm(self.convolution(maps), pool)


class Residuals(nn.Module):
    def __init__(self, inputs: int, width: int, count: int = 1) -> None:
        super().__init__()
        self.firsts = nn.ModuleList(Normed(inputs, width) for _ in range(count))
        self.seconds = nn.ModuleList(Normed(width, width) for _ in range(count))

    def forward(self, maps: Tensor, pool: Pool) -> Tensor:
        for first, second in zip(self.firsts, self.seconds, strict=True):
            maps = maps + second(first(maps, pool).relu(), pool)
        return maps


class Encoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.skip = Residuals(1, width)
        self.reduce = nn.ModuleList(Normed(n * width, 2 * n * width, 2) for n in (1, 2))
        self.content = Residuals(4 * width, 4 * width, 3)
        widths = pairwise([1, width, 2 * width, *[4 * width] * 3])
        self.style = nn.Sequential(
            *(layer for pair in widths for layer in (convolution(*pair, 5, 2), nn.LeakyReLU()))
        )
        self.attributes = nn.Conv2d(4 * width, 2 * width, 1)

    def forward(self, images: Tensor, pool: Pool, shared: nn.Module) -> Disentangled:
        maps = skip = leaky_relu(self.skip(images, pool))
        for layer in self.reduce:
            maps = leaky_relu(layer(maps, pool))
        content = shared(self.content(maps, pool), pool)
        return Disentangled(content, skip, self.attributes(pool(self.style(images))))


class DrfNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(Encoder(width) for _ in range(2))
        self.shared, self.enter = (Residuals(4 * width, 4 * width) for _ in range(2))
        self.styled = Residuals(6 * width, 6 * width, 3)
        widths = 6 * width, 3 * width, 3 * width // 2
        self.enlarge = nn.ModuleList(Normed(*pair, 0.5) for pair in pairwise(widths))
        last = chain(widths[-1] + width, 4 * width, 2 * width, width, activation=nn.LeakyReLU)
        self.output = nn.Sequential(last, convolution(width, 1), nn.Tanh())

    def forward(self, pairs: Tensor, pool: Pool, settings: Any) -> Tensor:
        infrared, visible = self.encode(pairs, pool)
        shares = 0.5, 0.5, settings.infrared_share
        return self.generate(Disentangled(*map(torch.lerp, visible, infrared, shares)), pool)

    def encode(self, pairs: Tensor, pool: Pool) -> list[Disentangled]:
        sources = zip(self.encoders, (2 * pairs - 1).chunk(2, 1), strict=True)
        return [encoder(images, pool, self.shared) for encoder, images in sources]

    def generate(self, parts: Disentangled, pool: Pool) -> Tensor:
        maps = self.enter(parts.content, pool)
        everywhere = parts.attributes.expand(len(maps), -1, *maps.shape[2:])
        maps = self.styled(torch.cat([maps, everywhere], 1), pool)
        for layer in self.enlarge:
            maps = leaky_relu(layer(maps, pool))
        return (self.output(torch.cat([maps, parts.skip], 1)) + 1) / 2


class DrfSettings(TrainingSettings):
    crop: int = Field(32, ge=16, le=512, multiple_of=4, description="side of a crop")
    width: int = Field(48, ge=2, le=96, multiple_of=2, description="channels at full size")
    pixels: float = loss_weight(10, "a rebuilt source's error")
    content: float = loss_weight(2, "the distance between the sources' content")
    attributes: float = loss_weight(0.001, "the size of their attributes")


class DrfTrainable(Trainable):
    Settings, files = DrfSettings, WeightsFiles("drf", "DRF", (BUNDLED,))
    recipes: ClassVar = {
        "quick": {"width": 8, "steps": 1400, "batch": 2, "crops": 3, "learning_rate": 3e-3},
    }
    searched: ClassVar = {"pixels": 20, "content": 4, "attributes": 0.01}

    def __init__(self, settings: DrfSettings) -> None:
        super().__init__(settings)
        self.network: DrfNetwork = DrfNetwork(settings.width)

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        return {"width": arrays["output.1.weight"].shape[1]}

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        weights, pool = self.settings, by_scene(self.settings.crops)
        infrared, visible = self.network.encode(pairs, pool)
        marked = infrared._replace(attributes=infrared.attributes + _INFRARED_MARK)
        rebuilt = torch.cat([self.network.generate(parts, pool) for parts in (marked, visible)], 1)
        sizes = infrared.attributes.square().mean() + visible.attributes.square().mean()
        return {
            # Summed over the two sources, and on the authors' scale of -1 to 1.
            "pixels": weights.pixels * 4 * l1_loss(rebuilt.float(), pairs),
            "content": weights.content * l1_loss(infrared.content, visible.content),
            "attributes": weights.attributes * sizes,
        }


class Drf(TorchMethod):
    """DRF: parts what the sources show from how each sensor shows it, and draws a blend of both."""

    class Settings(TorchMethod.Settings):
        infrared_share: float = Field(0.7, ge=0, le=1, description="of the sensors' attributes")
        stretch: bool = stretch_setting(True)

    halo, lattice, pools = 80, 4, True

    @staticmethod
    def trainable() -> type[Trainable]:
        return DrfTrainable
