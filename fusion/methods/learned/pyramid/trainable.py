"""The learned pyramid as training sees it."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from fusion.methods.learned import validation
from fusion.methods.learned.batches import Examples, Pair
from fusion.methods.learned.pyramid.hardship import hard_crop
from fusion.methods.learned.pyramid.losses import loss_terms
from fusion.methods.learned.pyramid.network import Network, Pyramids, tone_of
from fusion.methods.learned.pyramid.weights import FILES
from fusion.methods.learned.settings import TrainingSettings, loss_weight
from fusion.methods.learned.trainable import Trainable

_WEIGHTS = {
    "tone": 10,
    "halo": 2,
    "edges": 20,
    "fidelity": 0.5,
    "heat": 30,
    "burn": 30,
    "glare": 10,
}


class PyramidSettings(TrainingSettings):
    crop: int = Field(96, ge=32, le=512, multiple_of=16, description="side of a crop, in pixels")
    sampling: Literal["augmented"] = Field("augmented", description="always in made weather")
    tone: float = loss_weight(_WEIGHTS["tone"], "the distance from the sum of the curved sources")
    halo: float = loss_weight(_WEIGHTS["halo"], "the slopes of that distance, which are halos")
    edges: float = loss_weight(_WEIGHTS["edges"], "the share of edges that is lost")
    fidelity: float = loss_weight(_WEIGHTS["fidelity"], "the information lost in poor light")
    heat: float = loss_weight(_WEIGHTS["heat"], "the brightness that warm targets lose")
    burn: float = loss_weight(_WEIGHTS["burn"], "warm bodies that burn out to flat white")
    glare: float = loss_weight(_WEIGHTS["glare"], "the infrared's edges that glare hides")


class PyramidTrainable(Trainable):
    Settings, files = PyramidSettings, FILES
    recipes: ClassVar = {"quick": {"steps": 500}, "tuned": {"steps": 4000, "validations": 4}}
    searched: ClassVar = {name: 3.0 * weight for name, weight in _WEIGHTS.items()}
    published: ClassVar = _WEIGHTS
    metrics = (*validation.METRICS, "glare_detail")
    network: Network

    def __init__(self, settings: PyramidSettings) -> None:
        super().__init__(settings)
        self.network = Network()

    def examples(self, scene: Pair, random: np.random.Generator) -> Examples:
        """Crops, and the `Light` of each one's scene."""
        crops = [hard_crop(scene, self.settings.crop, random) for _ in range(self.settings.crops)]
        return tuple(np.array(parts, np.float32) for parts in zip(*crops, strict=True))

    def forward(self, pairs: Tensor, lights: Tensor) -> dict[str, Tensor]:
        pyramids = Pyramids(pairs, tone_of(lights))
        terms = loss_terms(pairs, pyramids, pyramids.mixed(self.network.answers(pyramids.mixer)))
        return {name: getattr(self.settings, name) * term for name, term in terms.items()}
