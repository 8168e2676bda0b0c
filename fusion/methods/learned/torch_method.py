"""A method that runs its network in PyTorch. A subclass names the `Trainable`, and its reach."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from fusion._support.arrays import AnyFloats
from fusion._support.gpu import on_gpu
from fusion.method import Method, Plane, Sample, Window
from fusion.methods import models
from fusion.methods.learned.files import digest_of
from fusion.methods.learned.light import Pooled
from fusion.methods.learned.method import LearnedMethod
from fusion.methods.learned.scene_means import NotingPool, Pool
from fusion.methods.learned.tiling import fuse_in_pieces, padded, surveyed_batch
from fusion.tasks import INFRARED_VISIBLE

BUNDLED = "roadscene"

_NARROWEST_STRETCHED = 0.1  # Less than this is noise on a blank scene.


def stretch_setting(default: bool) -> Any:
    return Field(default, description="make the result's darkest pixel black, its brightest white")


class TorchMethod(LearnedMethod):
    """Its network's `forward(pairs, pool, settings)` fuses (count, 2, rows, cols) in [0, 1]."""

    class Settings(Method.Settings):
        weights: str = Field(
            BUNDLED, description=f"{BUNDLED}, or the path or URL of a file from train or tune"
        )
        stretch: bool = stretch_setting(False)

    tasks = (INFRARED_VISIBLE.name,)
    prefers_gpu = True
    pools = False
    """Whether the network asks for any mean of the scene."""

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        trainable = self.trainable()
        arrays = trainable.files.read(settings.weights, read_model)
        self.model_digest = digest_of(arrays)
        self._network = trainable.holding(arrays, settings.weights).network.eval()

    def survey(self, sample: Sample) -> Pooled:
        return Pooled.of(sample.windows(), self._gather)

    def adapt(self, context: Pooled, sample: Sample) -> Pooled:
        return context.following(sample.windows(), self._gather)

    def fuse(self, window: Window, context: Pooled) -> Plane:
        means, (black, white) = context.values[:-2], context.values[-2:]

        def network(planes: Plane) -> Plane:
            return self._run(planes[None], NotingPool(self._tensor(means)))[0]

        fused = fuse_in_pieces(window.planes, network, self.halo, self.lattice, self.lattice)
        return ((fused - black) / (white - black)).clip(0, 1)

    def _gather(self, windows: Sequence[Window]) -> AnyFloats:
        """The means that the network asks for, then the results that become black and white."""
        pool, low, high = NotingPool(), 0.0, 1.0
        if self.pools or self.settings.stretch:
            fused = self._run(padded(surveyed_batch(windows), (self.lattice,) * 2), pool)
            if self.settings.stretch:
                lacking = max(_NARROWEST_STRETCHED - float(np.ptp(fused)), 0)
                low, high = fused.min() - lacking / 2, fused.max() + lacking / 2
        return np.array([*pool.noted.tolist(), low, high], np.float32)

    @torch.inference_mode()
    def _run(self, pairs: Plane, pool: Pool) -> Plane:
        batch = self._tensor(pairs).contiguous(memory_format=torch.channels_last)
        network = _placed(self._network, batch.device)
        return network(batch, pool, self.settings)[:, 0].cpu().numpy()

    def _tensor(self, array: AnyFloats) -> Tensor:
        return torch.tensor(array, device="cuda" if on_gpu() else "cpu")


@lru_cache(maxsize=8)
def _placed(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy, so that the method still pickles for a worker without a GPU."""
    return copy.deepcopy(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
