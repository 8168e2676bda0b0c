"""The settings of a training of AAF, and the named sets of them."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from fusion.methods.learned.aaf.architecture import Architecture
from fusion.methods.learned.settings import TrainingSettings, loss_weight

_ALPHAS = tuple(f"alpha{n}" for n in range(1, 9))


class AafSettings(TrainingSettings, Architecture):
    """With no changes, the paper's losses and weights on a network that a CPU can train."""

    always_named: ClassVar = (
        *("width", "stages", "enhancement", "decoder", "steps", "batch", "crops", "crop"),
        *("sampling", "learning_rate", "schedule", "settle", "seed", "validations", "held_out"),
        *(*_ALPHAS, "lambda_", "tone", "detail", "edges", "heat", "contrast"),
    )

    alpha1: float = loss_weight(0.3, "the difference between the structure maps")
    alpha2: float = loss_weight(0.3, "the difference between the structure maps' gradients")
    alpha3: float = loss_weight(0.4, "the distance from visible structure to modal maps")
    alpha4: float = loss_weight(0.4, "the distance from infrared structure to modal maps")
    alpha5: float = loss_weight(9, "the infrared's reconstruction")
    alpha6: float = loss_weight(8, "the visible's reconstruction")
    alpha7: float = loss_weight(5, "the strongest edges in the rebuilt infrared")
    alpha8: float = loss_weight(20, "the strongest edges in the rebuilt visible")
    lambda_: float = loss_weight(5, "SSIM within a reconstruction", alias="lambda")

    tone: float = loss_weight(0, "the fused image's distance from the sources' summed contrast")
    detail: float = loss_weight(0, "the fused gradient's distance from the stronger source's")
    edges: float = loss_weight(0, "the share of edges that the fused image loses")
    heat: float = loss_weight(0, "warm targets' loss of brightness in the fused image")
    contrast: float = Field(1.8, ge=1, description="most that `tone` stretches a flat scene")

    @model_validator(mode="after")
    def _require_a_loss_on_images(self) -> Self:
        if not (self.rebuilds or self.fuses):
            raise ValueError("no loss sees an image: raise one of alpha5 to alpha8, or tone")
        return self

    @property
    def rebuilds(self) -> bool:
        return any((self.alpha5, self.alpha6, self.alpha7, self.alpha8))

    @property
    def decomposes(self) -> bool:
        return any((self.alpha1, self.alpha2, self.alpha3, self.alpha4))

    @property
    def fuses(self) -> bool:
        return any((self.tone, self.detail, self.edges, self.heat))


_DEFAULTS = AafSettings.model_validate({}).by_name
PAPER_WEIGHTS = {name: _DEFAULTS[name] for name in (*_ALPHAS, "lambda")}
FUSED_WEIGHTS = {"tone": 10, "detail": 1, "edges": 7, "heat": 60}

_SMALL_BATCHES = {"batch": 4, "crop": 24, "learning_rate": 0.015}
_ON_THE_FUSED_IMAGE = (
    dict.fromkeys(_ALPHAS, 0)
    | FUSED_WEIGHTS
    | _SMALL_BATCHES
    | {"sampling": "augmented", "crops": 4}
)
RECIPES: dict[str, dict[str, Any]] = {
    "quick": _ON_THE_FUSED_IMAGE,
    "tuned": _ON_THE_FUSED_IMAGE | {"steps": 36_000, "validations": 10},
    # What the paper leaves open is filled in from DIDFuse, whose stated settings it shares.
    "paper": {
        "width": 64,
        "steps": 900,
        "batch": 24,
        "crop": 128,
        "sampling": "centre",
        "learning_rate": 1e-3,
        "schedule": "thirds",
        "settle": 0,
    },
    "paper-cpu": _SMALL_BATCHES | {"steps": 3000, "crops": 2, "settle": 0.7},
}
