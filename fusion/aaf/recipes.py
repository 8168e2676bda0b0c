"""The settings of a training, and the named sets of them."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError

from fusion.aaf.architecture import Architecture
from fusion.errors import SettingsError, unknown_name


def _weight(default: float, term: str, **more: Any) -> Any:
    return Field(default, ge=0, description=f"weight of {term}", **more)


class Recipe(Architecture):
    """With no changes, the paper's losses and weights on a network that a CPU can train."""

    steps: int = Field(1000, ge=1, description="steps of the optimiser")
    batch: int = Field(8, ge=2, description="scenes in each worker's batch")
    crops: int = Field(1, ge=1, description="crops of each scene, which share pooled attention")
    crop: int = Field(32, ge=16, le=512, description="side of a crop, in pixels")
    sampling: Literal["centre", "random", "augmented"] = Field(
        "random", description="where crops lie; augmented also imitates other cameras and hours"
    )
    learning_rate: float = Field(8e-3, gt=0, description="Adam's highest rate")
    schedule: Literal["one-cycle", "thirds"] = Field(
        "one-cycle", description="rise and fall, or divide by 10 after each third"
    )
    settle: float = Field(
        0.9, ge=0, lt=1, description="last share of the steps, with batch statistics frozen"
    )
    seed: int = Field(0, ge=0, description="of the first weights and the crops")
    validations: int = Field(5, ge=1, description="times to validate and write a checkpoint")
    held_out: int = Field(
        16, ge=1, description="most scenes to validate on; never over a fifth of the archive"
    )

    alpha1: float = _weight(0.3, "the difference between the structure maps")
    alpha2: float = _weight(0.3, "the difference between the structure maps' gradients")
    alpha3: float = _weight(0.4, "the distance from visible structure to modal maps")
    alpha4: float = _weight(0.4, "the distance from infrared structure to modal maps")
    alpha5: float = _weight(9, "the infrared's reconstruction")
    alpha6: float = _weight(8, "the visible's reconstruction")
    alpha7: float = _weight(5, "the strongest edges in the rebuilt infrared")
    alpha8: float = _weight(20, "the strongest edges in the rebuilt visible")
    lambda_: float = _weight(5, "SSIM within a reconstruction", alias="lambda")

    tone: float = _weight(0, "the fused image's distance from the sources' summed contrast")
    detail: float = _weight(0, "the fused gradient's distance from the stronger source's")
    edges: float = _weight(0, "the share of edges that the fused image loses")
    heat: float = _weight(0, "warm targets' loss of brightness in the fused image")
    contrast: float = Field(1.8, ge=1, description="most that `tone` stretches a flat scene")

    @property
    def validation_steps(self) -> list[int]:
        shares = range(1, self.validations + 1)
        return sorted({math.ceil(self.steps * share / self.validations) for share in shares})

    @property
    def rebuilds(self) -> bool:
        return any((self.alpha5, self.alpha6, self.alpha7, self.alpha8))

    @property
    def decomposes(self) -> bool:
        return any((self.alpha1, self.alpha2, self.alpha3, self.alpha4))

    @property
    def fuses(self) -> bool:
        return any((self.tone, self.detail, self.edges, self.heat))


SETTINGS = Recipe.model_validate({}).model_dump(by_alias=True)
PAPER_WEIGHTS = {name: SETTINGS[name] for name in [*(f"alpha{n}" for n in range(1, 9)), "lambda"]}
FUSED_WEIGHTS = {"tone": 10, "detail": 1, "edges": 7, "heat": 60}

_SMALL_BATCHES = {"batch": 4, "crop": 24, "learning_rate": 0.015}
_ON_THE_FUSED_IMAGE = (
    {name: 0 for name in PAPER_WEIGHTS if name != "lambda"}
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


def make_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    """A named recipe with the user's settings laid over it."""
    if name not in RECIPES:
        raise unknown_name("recipe", name, RECIPES)
    for key in settings.keys() - SETTINGS.keys():
        raise unknown_name("setting", key, SETTINGS)
    try:
        recipe = Recipe.model_validate(RECIPES[name] | dict(settings))
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}") from None
    if not (recipe.rebuilds or recipe.fuses):
        raise SettingsError("no loss sees an image: raise one of alpha5 to alpha8, or tone")
    return recipe
