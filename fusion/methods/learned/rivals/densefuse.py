"""DenseFuse (Li and Wu, IEEE Transactions on Image Processing 28(5), 2019)."""

from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from fusion.methods.learned.files import WeightsFiles
from fusion.methods.learned.operators import ssim
from fusion.methods.learned.rivals.layers import DenseBlock, Rule, chain, convolution, merge, singly
from fusion.methods.learned.scene_means import Pool
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.torch_method import BUNDLED, TorchMethod, stretch_setting
from fusion.methods.learned.trainable import Trainable


class DenseFuseNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(chain(1, 16, activation=nn.ReLU), DenseBlock(16, nn.ReLU))
        self.decode = nn.Sequential(chain(64, 64, 32, 16, activation=nn.ReLU), convolution(16, 1))

    def forward(self, pairs: Tensor, pool: Pool, settings: Any) -> Tensor:
        return self.decode(merge(settings.rule, *map(self.encode, pairs.chunk(2, 1))))


class DenseFuseSettings(TrainingSettings):
    pixels: float = loss_weight(1, "a rebuilt image's squared error")
    structure: float = loss_weight(1, "one less its SSIM")


class DenseFuseTrainable(Trainable):
    Settings, files = DenseFuseSettings, WeightsFiles("densefuse", "DenseFuse", (BUNDLED,))
    recipes: ClassVar = {"quick": {"steps": 1500, "batch": 4, "learning_rate": 2e-3}}
    searched: ClassVar = {"pixels": 10, "structure": 10}

    def __init__(self, settings: DenseFuseSettings) -> None:
        super().__init__(settings)
        self.network: DenseFuseNetwork = DenseFuseNetwork()

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        images = singly(pairs)
        rebuilt = self.network.decode(self.network.encode(images)).float()
        return {
            "pixels": self.settings.pixels * mse_loss(rebuilt, images),
            "structure": self.settings.structure * (1 - ssim(rebuilt, images).mean()),
        }


class DenseFuse(TorchMethod):
    """DenseFuse: an autoencoder with a dense block, whose features of the two sources are added."""

    class Settings(TorchMethod.Settings):
        rule: Rule = Field("sum", description="how features merge: sum, mean or l1")
        stretch: bool = stretch_setting(True)

    halo = 9

    @staticmethod
    def trainable() -> type[Trainable]:
        return DenseFuseTrainable
