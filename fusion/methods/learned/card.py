"""What a model's file says of itself: what it learned from, what judged it, and how it did."""

import pydantic

import fusion
from fusion.methods import models

CARD = "card"
"""Its key in a file's metadata."""


class Scenes(pydantic.BaseModel):
    archive: str
    count: int
    first_names: list[str]


class Card(pydantic.BaseModel):
    version: str = fusion.__version__
    method: str
    run: str
    """The name of the training or search, under OUTPUT/runs."""
    start: str | None = None
    """The model that was fine-tuned."""
    trained_on: Scenes
    held_out: Scenes
    step: int = 0
    metrics: dict[str, float] = {}
    """Means over the held-out scenes, `score` among them."""

    def __str__(self) -> str:
        trained, held_out = self.trained_on, self.held_out
        return (
            f"{self.method} of nightfuse {self.version}, at step {self.step:,} on "
            f"{trained.count:,} scenes of {trained.archive}; score {self.metrics['score']:.3f} on "
            f"{held_out.count:,} held out of {held_out.archive}"
        )


def card_of(model: bytes) -> Card | None:
    """None for a file of release 0.2 or earlier."""
    try:
        return Card.model_validate_json(models.metadata_of(model).get(CARD, ""))
    except pydantic.ValidationError:
        return None
