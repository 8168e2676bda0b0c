"""The network on a GPU, or on any other device of torch's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fusion._support.arrays import AnyFloats
from fusion.method import Plane, Window
from fusion.methods.learned.aaf.architecture import MERGES
from fusion.methods.learned.aaf.network import AdaptiveFusion, Network, with_margin
from fusion.methods.learned.aaf.pooling import Context, pixel_shares, pooled_rows
from fusion.methods.learned.aaf.weights import Weights
from fusion.methods.learned.scene_means import Pool
from fusion.methods.learned.trainable import load_arrays


class PortableNetwork(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.network = Network(weights.architecture)
        load_arrays(self.network, weights.arrays)

    def forward(self, pairs: Tensor, pool: Pool, colour: Tensor) -> Tensor:
        return self.network(with_margin(pairs), lambda branch, maps: branch(pool(maps))).fused


class TorchInference:
    def __init__(self, weights: Weights, device: torch.device | str) -> None:
        self._device = device
        self._network = PortableNetwork(weights).network.to(device).eval()
        self._places = {
            stage.get_submodule("pooled"): (index, number)
            for index, merge in enumerate(map(self._network.get_submodule, MERGES))
            if isinstance(merge, AdaptiveFusion)
            for number, stage in enumerate(merge.stages)
        }

    @torch.inference_mode()
    def survey(self, windows: Sequence[Window]) -> Context:
        architecture = self._network.architecture
        rows = pooled_rows(windows, architecture.width)
        shares = self._tensor(pixel_shares(windows, rows))[:, None]
        context = self._tensor(np.zeros((len(MERGES), architecture.stages, architecture.width)))

        def pool(branch: nn.Module, maps: Tensor) -> Tensor:
            pooled = branch((maps[:, :, rows] * shares).sum((0, 2, 3), keepdim=True))
            context[self._places[branch]] = pooled.flatten()
            return pooled

        pairs = self._tensor(np.stack([window.planes for window in windows]))
        self._network(with_margin(pairs), pool)
        return context.cpu().numpy()

    @torch.inference_mode()
    def fuse(self, planes: AnyFloats, context: Context) -> Plane:
        known = self._tensor(context)[..., None, None]
        pairs = with_margin(self._tensor(planes)[None])
        fused = self._network(pairs, lambda branch, _: known[self._places[branch]]).fused
        return fused[0, 0].cpu().numpy()

    def _tensor(self, array: AnyFloats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._device)
