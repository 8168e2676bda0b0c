"""The network with the paper's losses, and with losses on the fused image, which it has none of."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from fusion.methods.learned import fused_losses
from fusion.methods.learned.aaf import losses
from fusion.methods.learned.aaf.architecture import HALO
from fusion.methods.learned.aaf.network import Features, Network, pool_by_scene
from fusion.methods.learned.aaf.settings import FUSED_WEIGHTS, PAPER_WEIGHTS, RECIPES, AafSettings
from fusion.methods.learned.aaf.weights import FILES, architecture_of
from fusion.methods.learned.files import Arrays
from fusion.methods.learned.operators import trim
from fusion.methods.learned.trainable import Trainable


class AafTrainable(Trainable):
    Settings, files, recipes, margin = AafSettings, FILES, RECIPES, HALO
    searched: ClassVar = {name: 2.0 * weight for name, weight in PAPER_WEIGHTS.items()} | {
        name: 3.0 * weight for name, weight in FUSED_WEIGHTS.items()
    }
    spaces: ClassVar = {"alpha-lambda": PAPER_WEIGHTS}
    published: ClassVar = PAPER_WEIGHTS | dict.fromkeys(FUSED_WEIGHTS, 0)

    def __init__(self, settings: AafSettings) -> None:
        super().__init__(settings)
        self.network = Network(settings)

    @staticmethod
    def shape_of(arrays: Arrays) -> dict[str, Any]:
        return architecture_of(arrays).model_dump()

    @classmethod
    def idle_settings(cls, possible: Mapping[str, Sequence[Any]]) -> set[str]:
        matters = {
            "lambda": any((*possible["alpha5"], *possible["alpha6"])),
            "contrast": any(possible["tone"]),
            "stages": "attention" in (*possible["enhancement"], *possible["decoder"]),
        }
        return {name for name in matters if not matters[name]}

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        """The weighted terms, whose sum is equation 7 and the losses on the fused image."""
        settings = self.settings
        pool = pool_by_scene(settings.crops)
        outputs = self.network(pairs, pool, rebuild=settings.rebuilds, fuse=settings.fuses)
        sources, terms = trim(pairs, HALO), {}
        # Variances of faint texture vanish in half precision.
        with torch.autocast(pairs.device.type, enabled=False):
            if settings.decomposes:
                infrared, visible = (Features(*(maps.float() for maps in f)) for f in outputs[:2])
                terms["decomposition"] = losses.decomposition_loss(infrared, visible, settings)
            if settings.rebuilds:
                rebuilt = outputs.rebuilt.float()
                terms["reconstruction"] = losses.reconstruction_loss(sources, rebuilt, settings)
                terms["structure"] = losses.structure_loss(sources, rebuilt, settings)
            if settings.fuses:
                terms |= self._on_fused(sources, outputs.fused.float())
        return terms

    def _on_fused(self, sources: Tensor, fused: Tensor) -> dict[str, Tensor]:
        settings = self.settings
        sources, fused = (images.unflatten(0, (-1, settings.crops)) for images in (sources, fused))
        return {
            "tone": settings.tone * fused_losses.tone_loss(sources, fused, settings.contrast),
            "detail": settings.detail * fused_losses.detail_loss(sources, fused),
            "edges": settings.edges * fused_losses.edge_loss(sources, fused),
            "heat": settings.heat * fused_losses.heat_loss(sources, fused),
        }
