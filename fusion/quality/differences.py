"""Whether a difference between two series of scores is more than their noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95


class Difference(NamedTuple):
    """A mean difference, and its confidence interval. One pair alone has an endless one."""

    mean: float
    low: float
    high: float
    pairs: int

    @property
    def is_gain(self) -> bool:
        return self.low > 0

    @property
    def is_loss(self) -> bool:
        return self.high < 0

    def __str__(self) -> str:
        if self.pairs < 2:
            return f"{self.mean:+.3g}, from too few to give an interval"
        return f"{self.mean:+.3g}, {CONFIDENCE:.0%} interval {self.low:+.3g} to {self.high:+.3g}"


def paired_difference(first: ArrayLike, second: ArrayLike, *, among: int = 1) -> Difference:
    """The mean of ``first - second`` over the pairs that have both, with Student's interval.

    If this is one `among` several comparisons, the interval is widened so that all of them hold
    together with that confidence (Bonferroni).
    """
    from scipy.special import stdtrit

    with np.errstate(invalid="ignore"):
        differences = np.subtract(first, second, dtype=float)
    differences = differences[np.isfinite(differences)]
    count = len(differences)
    mean, reach = float(differences.mean()) if count else math.nan, math.inf
    if count > 1:
        quantile = stdtrit(count - 1, 1 - (1 - CONFIDENCE) / 2 / among)
        reach = float(quantile * differences.std(ddof=1) / math.sqrt(count))
    return Difference(mean, mean - reach, mean + reach, count)
