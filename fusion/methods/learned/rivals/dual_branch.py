"""The dual-branch network (Fu and Wu, ICPR 2020)."""

import math
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate, mse_loss, softplus

from fusion.methods import models
from fusion.methods.learned.files import WeightsFiles
from fusion.methods.learned.rivals.layers import (
    DenseBlock,
    Rule,
    by_shares,
    chain,
    convolution,
    laplacian,
    merge,
    singly,
)
from fusion.methods.learned.scene_means import Pool
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.torch_method import BUNDLED, TorchMethod
from fusion.methods.learned.trainable import Trainable

_REDUCTION = 8


class ShiftedSoftplus(nn.Module):
    """``(ln(1 + e^(2x)) - ln 2) / 2``."""

    def forward(self, maps: Tensor) -> Tensor:
        return softplus(maps, 2) - math.log(2) / 2


class DualBranchNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        smooth = ShiftedSoftplus
        self.stem = chain(1, 32, activation=smooth)
        self.detail = nn.Sequential(chain(32, 16, activation=smooth), DenseBlock(16, smooth))
        self.semantic = chain(32, 64, 128, 64, activation=smooth, stride=2)
        self.decode = nn.Sequential(chain(128, 64, 32, 16, activation=smooth), convolution(16, 1))

    def forward(self, pairs: Tensor, pool: Pool, settings: Any) -> Tensor:
        features = list(map(self.encode, pairs.chunk(2, 1)))
        if settings.rule == "channel":  # Features are signed, so their means could cancel.
            return self.decode(by_shares(*features, *(pool(maps).abs() for maps in features)))
        return self.decode(merge(settings.rule, *features))

    def encode(self, images: Tensor) -> Tensor:
        stem = self.stem(images)
        # The authors align the corners, which ties the grid to the image's size and leaves seams.
        semantic = interpolate(self.semantic(stem), scale_factor=_REDUCTION, mode="bilinear")
        return torch.cat([self.detail(stem), semantic], 1)


class DualBranchSettings(TrainingSettings):
    crop: int = Field(32, ge=16, le=512, multiple_of=_REDUCTION, description="side of a crop")
    pixels: float = loss_weight(1, "a rebuilt image's squared error")
    gradient: float = loss_weight(1, "the squared error of its Laplacian")


class DualBranchTrainable(Trainable):
    Settings, files = DualBranchSettings, WeightsFiles("dual-branch", "dual-branch", (BUNDLED,))
    recipes: ClassVar = {"quick": {"steps": 1000, "batch": 4, "learning_rate": 1e-3}}
    searched: ClassVar = {"pixels": 10, "gradient": 2}

    def __init__(self, settings: DualBranchSettings) -> None:
        super().__init__(settings)
        self.network: DualBranchNetwork = DualBranchNetwork()

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        images = singly(pairs)
        rebuilt = self.network.decode(self.network.encode(images)).float()
        curvature = laplacian(rebuilt - images, diagonals=True)
        return {
            "pixels": self.settings.pixels * mse_loss(rebuilt, images),
            "gradient": self.settings.gradient * curvature.square().mean(),
        }


class DualBranch(TorchMethod):
    """An autoencoder with a branch for detail and one for meaning, whose features are averaged."""

    class Settings(TorchMethod.Settings):
        rule: Rule | Literal["channel"] = Field(
            "mean", description="how features merge: mean, sum, l1 or channel"
        )

    halo, lattice = 32, _REDUCTION

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings, read_model)
        self.pools = settings.rule == "channel"

    @staticmethod
    def trainable() -> type[Trainable]:
        return DualBranchTrainable
