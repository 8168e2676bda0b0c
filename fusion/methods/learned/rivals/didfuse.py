"""DIDFuse (Zhao, Xu, Zhang, Liu, Zhang and Li, IJCAI 2020)."""

from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.operators import sobel, ssim
from fusion.methods.learned.rivals.layers import Rule, convolution, merge
from fusion.methods.learned.scene_means import Pool
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.torch_method import BUNDLED, TorchMethod
from fusion.methods.learned.trainable import Trainable


class Decomposed(NamedTuple):
    background: Tensor
    detail: Tensor
    deep: Tensor
    shallow: Tensor


def _layer(inputs: int, outputs: int, activation: nn.Module) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs), nn.BatchNorm2d(outputs), activation)


class DidFuseNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.shallow, self.deep = (_layer(inputs, width, nn.PReLU()) for inputs in (1, width))
        self.background, self.detail = (_layer(width, width, nn.Tanh()) for _ in range(2))
        self.join, self.link = (_layer(2 * width, width, nn.PReLU()) for _ in range(2))
        self.output = _layer(2 * width, 1, nn.Sigmoid())

    def forward(self, pairs: Tensor, pool: Pool, settings: Any) -> Tensor:
        sources = list(map(self.encode, pairs.chunk(2, 1)))
        if settings.rule != "centred":
            return self.decode(Decomposed(*map(partial(merge, settings.rule), *sources)))
        # A plain sum doubles the features' resting level too, which no loss keeps near zero.
        grey = self.encode(pairs.new_full((1, 1, 1, 1), 0.5))
        return self.decode(Decomposed(*(a + b - c for a, b, c in zip(*sources, grey, strict=True))))

    def encode(self, images: Tensor) -> Decomposed:
        shallow = self.shallow(images)
        deep = self.deep(shallow)
        return Decomposed(self.background(deep), self.detail(deep), deep, shallow)

    def decode(self, parts: Decomposed) -> Tensor:
        maps = self.join(torch.cat([parts.background, parts.detail], 1))
        maps = self.link(torch.cat([maps, parts.deep], 1))
        return self.output(torch.cat([maps, parts.shallow], 1))


class DidFuseSettings(TrainingSettings):
    width: int = Field(64, ge=1, le=256, description="channels of a feature map")
    background: float = loss_weight(1, "the distance between the sources' backgrounds")
    detail: float = loss_weight(0.5, "the nearness of their details")
    pixels: float = loss_weight(2, "a rebuilt source's squared error")
    structure: float = loss_weight(5, "one less its SSIM")
    gradient: float = loss_weight(10, "the error in the rebuilt visible's gradient")


_AUTHORS = {"steps": 960, "learning_rate": 1e-3, "schedule": "thirds", "settle": 0}


class DidFuseTrainable(Trainable):
    Settings, files = DidFuseSettings, WeightsFiles("didfuse", "DIDFuse", (BUNDLED,))
    recipes: ClassVar = {
        "quick": _AUTHORS | {"width": 24, "batch": 12, "crop": 32, "learning_rate": 2e-3},
        "paper": _AUTHORS | {"batch": 24, "crop": 128, "sampling": "centre"},
    }
    searched: ClassVar = {
        "background": 2,
        "detail": 1,
        "pixels": 4,
        "structure": 10,
        "gradient": 20,
    }

    def __init__(self, settings: DidFuseSettings) -> None:
        super().__init__(settings)
        self.network: DidFuseNetwork = DidFuseNetwork(settings.width)

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        return {"width": len(arrays["shallow.0.bias"])}

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        # Each source passes alone, and so has batch statistics of its own.
        infrared, visible = map(self.network.encode, pairs.chunk(2, 1))
        rebuilt = torch.cat(
            [self.network.decode(parts) for parts in (infrared, visible)], 1
        ).float()
        gradient_errors = torch.cat(sobel(rebuilt[:, 1:] - pairs[:, 1:])) / 8
        weights = self.settings
        return {
            "background": weights.background
            * l1_loss(infrared.background, visible.background).tanh(),
            "detail": -weights.detail * l1_loss(infrared.detail, visible.detail).tanh(),
            "pixels": weights.pixels * 2 * mse_loss(rebuilt, pairs),
            "structure": weights.structure * (1 - ssim(rebuilt, pairs)).sum(),
            "gradient": weights.gradient * gradient_errors.abs().mean(),
        }


class DidFuse(TorchMethod):
    """DIDFuse: an autoencoder splits each source into background and detail, which are added."""

    class Settings(TorchMethod.Settings):
        rule: Rule | Literal["centred"] = Field(
            "centred", description="how features merge: sum, centred (less mid-grey's), mean or l1"
        )

    halo = 7

    @staticmethod
    def trainable() -> type[Trainable]:
        return DidFuseTrainable
