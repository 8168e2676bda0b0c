"""`train` and `tune`, from their options to a model in OUTPUT."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pipelines.cluster.session import ray_session
from pipelines.storage import Store
from pipelines.training.config import TrainConfig
from pipelines.training.delivery import Delivery, Validator, deliver
from pipelines.training.journal import Journal, polling
from pipelines.training.migration import score_anew
from pipelines.training.run import TrainingRun, inside, open_course, plan_run
from pipelines.training.search.publishing import Publisher
from pipelines.training.search.state import Search
from pipelines.training.search.trials import Trial, trial_keys


@contextmanager
def planned_training(config: TrainConfig) -> Iterator[TrainingRun]:
    """Ray is there for the length of the block."""
    course, archives = open_course(config)
    with ray_session():
        yield plan_run(config, course, archives)


def train_model(
    run: TrainingRun, output: Store, tell: Callable[[Journal, Journal], None]
) -> Delivery:
    """Train to the end. `tell` gets the journal as it was last told of, and as it is now."""
    from pipelines.training.distributed import train_on_cluster

    validator = Validator(run)
    score_anew(run.folder, validator)
    told = Journal.read(run.folder)

    def look() -> None:
        nonlocal told
        journal = Journal.read(run.folder)
        tell(told, journal)
        told = journal

    if told.outcome != "finished":
        with polling(look):
            train_on_cluster(run)
    return deliver(validator, run.folder, output)


def open_search(validator: Validator) -> Search:
    run = validator.run
    for key in trial_keys(run.folder):
        score_anew(inside(run.folder, key), validator)
    return Search(run.course.space(run.settings), run.course.budget, run.folder)


def tune_model(
    publisher: Publisher, callbacks: Sequence[Any], tell: Callable[[Trial], None]
) -> Delivery:
    """Run the trainings that are left. `tell` gets each as it ends."""
    from pipelines.training.search.on_tune import run_on_tune

    search = publisher.search
    told = {trial.key for trial in search.all if trial.has_ended}

    def look() -> None:
        if news := [trial for trial in search.all if trial.has_ended and trial.key not in told]:
            publisher.publish_progress()
        for trial in news:
            told.add(trial.key)
            tell(trial)

    try:
        with polling(look):
            run_on_tune(search, publisher.run, callbacks)
    finally:
        delivery = publisher.publish_all()
    return delivery or search.refuse()
