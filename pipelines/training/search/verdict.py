"""Whether a search found anything. Its best score cannot tell, as it is also its luckiest.

So the finalists and the defaults are trained again, with seeds that the search never saw.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fusion.quality.differences import Difference, paired_difference


class Verdict(NamedTuple):
    objective: str
    gains: dict[int, Difference]
    """Of each finalist over the defaults, seed by seed. Above 0 is better, for any objective."""

    @property
    def leader(self) -> int:
        """The finalist that gains most; of those that surely gain, if any does."""
        return max(
            self.gains, key=lambda trial: (self.gains[trial].is_gain, self.gains[trial].mean)
        )

    @property
    def is_better(self) -> bool:
        return self.gains[self.leader].is_gain

    def __str__(self) -> str:
        gain = self.gains[self.leader]
        figures = f"in {self.objective} over {gain.pairs} new seeds is {gain}"
        if self.is_better:
            return f"trial {self.leader} is better than the defaults. Its gain {figures}."
        is_defeat = all(each.is_loss for each in self.gains.values())
        opening = "the defaults win" if is_defeat else "within noise, so keep the defaults"
        return f"{opening}. The gain of the best finalist, trial {self.leader}, {figures}."


def verdict_of(
    objective: str, defaults: Sequence[float], finalists: Mapping[int, Sequence[float]]
) -> Verdict | None:
    """From merits by seed, which are NaN where a training failed. A finalist that did is out."""
    gains = {
        trial: paired_difference(merits, defaults, among=len(finalists))
        for trial, merits in finalists.items()
        if np.isfinite(merits).all()
    }
    return Verdict(objective, gains) if gains and np.isfinite(defaults).sum() > 1 else None
