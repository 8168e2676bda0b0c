"""The loss weights that a search may try, and those that it must beat."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fusion.methods.learned.settings import TrainingSettings
from fusion.methods.learned.trainable import Trainable

LossWeights = dict[str, float]


class SearchSpace(NamedTuple):
    trainable: type[Trainable]
    settings: TrainingSettings
    free: tuple[str, ...]
    """The weights that the user did not fix."""

    @property
    def most(self) -> LossWeights:
        """The highest value of each. The lowest is 0."""
        return {name: self.trainable.searched[name] for name in self.free}

    @property
    def yardsticks(self) -> dict[str, LossWeights]:
        """What the search is to beat, by origin: the paper's weights, then the recipe's."""
        own, published = self.settings.by_name, self.trainable.published
        paper, recipe = self.weights_in({**own, **published}), self.weights_in(own)
        if not published:
            return {"recipe": recipe}
        return {"paper": paper} if paper == recipe else {"paper": paper, "recipe": recipe}

    def weights_in(self, settings: Mapping[str, Any]) -> LossWeights:
        return {name: float(settings[name]) for name in self.free}

    def settings_with(self, weights: LossWeights) -> TrainingSettings:
        return self.settings.model_validate(self.settings.by_name | weights)

    def rank(self, weights: LossWeights) -> int:
        """The place of a yardstick. All other weights come after them."""
        return [*self.yardsticks.values(), weights].index(weights)

    def origin(self, weights: LossWeights) -> str:
        return [*self.yardsticks, "search"][self.rank(weights)]
