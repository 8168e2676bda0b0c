"""Whether two workers learn what one does: `python -m benchmarks.training_workers [STEPS]`.

Both take the same steps, with four scenes in each: one worker all four, and two workers two each.
The one worker trains with several seeds, whose span is the yardstick.
"""

import sys
from statistics import fmean

from benchmarks.common import Targets, data_set
from benchmarks.training_speed import train
from pipelines.cluster.session import ray_session

_STEPS, _SEEDS = 1000, 3


def main(steps: int) -> None:
    archive = str(data_set("roadscene-train"))
    with ray_session():
        two = train(archive, 2, steps=steps, batch=2).score
        one = [train(archive, 1, steps=steps, batch=4, seed=seed).score for seed in range(_SEEDS)]
    targets = Targets()
    targets.at_most("score between two workers and one", abs(two - fmean(one)), max(one) - min(one))
    targets.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else _STEPS)
