"""The settings that every training has. A network adds its shape and the weights of its losses."""

import math
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.fields import FieldInfo

from fusion.errors import unknown_name
from fusion.quality.metrics import GREY_METRICS


def loss_weight(default: float, term: str, **more: Any) -> Any:
    return Field(default, ge=0, description=f"weight of {term}", **more)


class TrainingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    always_named: ClassVar[tuple[str, ...]] = ()
    """The settings that count towards a run's name even at their defaults. It never changes."""

    start: str = Field("", description="a bundled model, or a file of one, to go on from")
    steps: int = Field(1000, ge=1, description="steps of the optimiser")
    batch: int = Field(8, ge=2, description="scenes in each worker's batch")
    crops: int = Field(1, ge=1, description="crops of each scene")
    crop: int = Field(32, ge=16, le=512, description="side of a crop, in pixels")
    sampling: Literal["centre", "random", "augmented"] = Field(
        "random", description="where crops lie; augmented also imitates other cameras and hours"
    )
    learning_rate: float = Field(8e-3, gt=0, description="Adam's highest rate")
    schedule: Literal["one-cycle", "thirds"] = Field(
        "one-cycle", description="rise and fall, or divide by 10 after each third"
    )
    settle: float = Field(
        0.9, ge=0, le=1, description="last share of the steps, with batch statistics frozen"
    )
    seed: int = Field(0, ge=0, description="of the first weights and the crops")
    validations: int = Field(5, ge=1, description="times to validate and write a checkpoint")
    held_out: int = Field(
        16, ge=1, description="most scenes to validate on; never over a fifth of the archive"
    )
    objective: str = Field(
        "score", description="what the best model is best in: score, or a metric"
    )
    patience: int = Field(
        0, ge=0, description="stop after so many validations that beat no earlier one; 0: never"
    )

    @field_validator("objective")
    @classmethod
    def _require_a_metric(cls, name: str) -> str:
        if name not in (known := ("score", *GREY_METRICS)):
            raise unknown_name("objective", name, known)
        return name

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """By the names that the user writes."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @property
    def by_name(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    @property
    def validation_steps(self) -> list[int]:
        shares = range(1, self.validations + 1)
        return sorted({math.ceil(self.steps * share / self.validations) for share in shares})
