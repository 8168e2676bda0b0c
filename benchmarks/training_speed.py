"""Two workers against one: `python -m benchmarks.training_speed [BATCHES]`.

Each trains the default network on the same number of batches, on a Ray that has started. The time
is the clock's, from listing the archive to the model, so the machine must be otherwise idle.
"""

import sys
import tempfile
import time
from typing import NamedTuple

from benchmarks.common import Targets, data_set
from pipelines.cluster.session import ray_session
from pipelines.training.config import TrainConfig
from pipelines.training.jobs import planned_training, train_model

_BATCHES = 1000


class Outcome(NamedTuple):
    seconds: float
    score: float


def train(archive: str, workers: int, **settings: int) -> Outcome:
    with tempfile.TemporaryDirectory() as output:
        config = TrainConfig(
            input=archive,
            output=output,
            workers=workers,
            gpus_per_worker=0,
            set={**settings, "validations": 1},
        )
        started = time.monotonic()
        with planned_training(config) as run:
            model = train_model(run, config.output_store, lambda *_: None)
        outcome = Outcome(time.monotonic() - started, model.metrics["score"])
    print(f"{workers} worker(s): score {outcome.score:.3f} after {outcome.seconds:.0f} s")
    return outcome


def main(batches: int) -> None:
    archive = str(data_set("roadscene-train"))
    with ray_session():
        # Two come first, and warm the caches.
        two, one = (train(archive, workers, batches=batches) for workers in (2, 1))
    targets = Targets()
    targets.at_least("times as fast", one.seconds / two.seconds, 1.5)
    targets.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else _BATCHES)
