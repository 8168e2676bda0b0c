"""FusionGAN (Ma, Yu, Liang, Li and Jiang, Information Fusion 48, 2019)."""

import math
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, mse_loss
from torch.nn.utils.parametrizations import spectral_norm

from fusion.methods.learned.batches import Examples, Pair
from fusion.methods.learned.files import Arrays, WeightsFiles
from fusion.methods.learned.rivals.layers import SceneNorm, convolution, laplacian
from fusion.methods.learned.scene_means import Pool, over_batch
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.torch_method import BUNDLED, TorchMethod, stretch_setting
from fusion.methods.learned.trainable import Trainable

_LEAK = 0.2
_REAL, _FAKE = (0.7, 1.2), (0.0, 0.3)


class Generator(nn.Module):
    """Its norms take the statistics of the batch in training, and of the scene in fusing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width // 2**n for n in range(4)]
        shapes = zip(pairwise([2, *widths]), (5, 5, 3, 3), strict=True)
        self.layers = nn.ModuleList(convolution(*pair, side) for pair, side in shapes)
        self.norms = nn.ModuleList(map(SceneNorm, widths))
        self.output = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, pairs: Tensor, pool: Pool, settings: Any) -> Tensor:
        maps = 2 * pairs - 1
        for layer, norm in zip(self.layers, self.norms, strict=True):
            maps = leaky_relu(norm(layer(maps), pool), _LEAK)
        return (self.output(maps).tanh() + 1) / 2


def _discriminator(width: int, crop: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([1, width // 8, width // 4, width // 2, width]):
        norm = nn.BatchNorm2d(outputs, track_running_stats=False) if layers else nn.Identity()
        layers += [spectral_norm(convolution(inputs, outputs, stride=2)), norm, nn.LeakyReLU(_LEAK)]
    verdict = spectral_norm(nn.Linear(width * math.ceil(crop / 16) ** 2, 1))
    return nn.Sequential(*layers, nn.Flatten(), verdict)


class FusionGanSettings(TrainingSettings):
    width: int = Field(256, ge=8, le=256, multiple_of=8, description="channels of the widest maps")
    adversary: float = loss_weight(1, "the discriminator's doubt that a result is a visible image")
    heat: float = loss_weight(100, "the result's squared distance from the infrared")
    gradient: float = loss_weight(500, "its Laplacian's squared distance from the visible's")


class FusionGanTrainable(Trainable):
    Settings, files = FusionGanSettings, WeightsFiles("fusiongan", "FusionGAN", (BUNDLED,))
    recipes: ClassVar = {
        "quick": {"width": 64, "steps": 1200, "batch": 12, "learning_rate": 3e-3, "settle": 0}
    }
    searched: ClassVar = {"adversary": 10, "heat": 200, "gradient": 1000}

    def __init__(self, settings: FusionGanSettings) -> None:
        super().__init__(settings)
        self.network = Generator(settings.width)
        self.discriminator = _discriminator(settings.width, settings.crop)

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        return {"width": len(arrays["layers.0.bias"])}

    def examples(self, scene: Pair, random: np.random.Generator) -> Examples:
        """Each crop has soft labels of its own, for real and for fake."""
        shape = self.settings.crops, 1
        labels = (random.uniform(low, high, shape) for low, high in (_REAL, _FAKE))
        return *super().examples(scene, random), *(each.astype(np.float32) for each in labels)

    def optimiser(self) -> torch.optim.Adam:
        """The discriminator's double rate stands in for the authors' two steps to one."""
        rate, players = self.settings.learning_rate, (self.network, self.discriminator)
        groups = [{"params": p.parameters(), "lr": n * rate} for n, p in enumerate(players, 1)]
        return torch.optim.Adam(groups, fused=True)

    def forward(self, pairs: Tensor, real: Tensor, fake: Tensor) -> dict[str, Tensor]:
        weights, judge = self.settings, self.discriminator
        fused = 2 * self.network(pairs, over_batch, weights).float() - 1
        infrared, visible = (2 * pairs - 1).chunk(2, 1)
        judging = mse_loss(judge(visible), real) + mse_loss(judge(fused.detach()), fake)
        judge.requires_grad_(False)
        doubt = mse_loss(judge(fused), real)
        judge.requires_grad_(True)
        curvature = laplacian(fused - visible, diagonals=False)
        return {
            "discriminator": judging,
            "adversary": weights.adversary * doubt,
            "heat": weights.heat * mse_loss(fused, infrared),
            "gradient": weights.gradient * curvature.square().mean(),
        }


class FusionGan(TorchMethod):
    """FusionGAN: draws the infrared's brightness with the visible's fine texture."""

    class Settings(TorchMethod.Settings):
        stretch: bool = stretch_setting(True)

    halo, pools = 6, True

    @staticmethod
    def trainable() -> type[Trainable]:
        return FusionGanTrainable
