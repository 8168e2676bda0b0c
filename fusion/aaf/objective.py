"""The network and its losses as one module, so that DDP sees which weights a step uses."""

import torch
from torch import Tensor, nn

from fusion.aaf import fused_losses, losses
from fusion.aaf.architecture import HALO
from fusion.aaf.network import Features, Network, pool_by_scene, trim
from fusion.aaf.recipes import Recipe


class Objective(nn.Module):
    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        """The weighted terms, whose sum is equation 7 and the losses on the fused image."""
        recipe = self.recipe
        pool = pool_by_scene(recipe.crops)
        outputs = self.network(pairs, pool, rebuild=recipe.rebuilds, fuse=recipe.fuses)
        sources, terms = trim(pairs, HALO), {}
        # Variances of faint texture vanish in half precision.
        with torch.autocast(pairs.device.type, enabled=False):
            if recipe.decomposes:
                infrared, visible = (Features(*(maps.float() for maps in f)) for f in outputs[:2])
                terms["decomposition"] = losses.decomposition_loss(infrared, visible, recipe)
            if recipe.rebuilds:
                rebuilt = outputs.rebuilt.float()
                terms["reconstruction"] = losses.reconstruction_loss(sources, rebuilt, recipe)
                terms["structure"] = losses.structure_loss(sources, rebuilt, recipe)
            if recipe.fuses:
                terms |= self._on_fused(sources, outputs.fused.float())
        return terms

    def _on_fused(self, sources: Tensor, fused: Tensor) -> dict[str, Tensor]:
        recipe = self.recipe
        sources, fused = (images.unflatten(0, (-1, recipe.crops)) for images in (sources, fused))
        return {
            "tone": recipe.tone * fused_losses.tone_loss(sources, fused, recipe.contrast),
            "detail": recipe.detail * fused_losses.detail_loss(sources, fused),
            "edges": recipe.edges * fused_losses.edge_loss(sources, fused),
            "heat": recipe.heat * fused_losses.heat_loss(sources, fused),
        }
