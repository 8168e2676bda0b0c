"""`train` and `tune`, from their options to a model in OUTPUT."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from fusion.methods.learned.validation import warnings_about
from pipelines.cluster.session import ray_session
from pipelines.storage import Store
from pipelines.training.config import TrainConfig
from pipelines.training.journal import MODEL, Journal, polling
from pipelines.training.run import TrainingRun, open_course, plan_run
from pipelines.training.trials import Trials


class TrainedModel(NamedTuple):
    location: str
    facts: Mapping[str, Any]
    """Its last validation's metrics; after a search, its whole row of the trials' table."""
    warnings: list[str]


@contextmanager
def planned_training(config: TrainConfig) -> Iterator[TrainingRun]:
    """Ray is there for the length of the block."""
    course, archive = open_course(config)
    with ray_session():
        yield plan_run(config, course, archive)


def train_model(
    run: TrainingRun, output: Store, tell: Callable[[Journal, Journal], None]
) -> TrainedModel:
    """Train to the end. `tell` gets the journal as it was last told of, and as it is now."""
    from pipelines.training.distributed import train_on_cluster

    told = Journal.read(run.folder)

    def look() -> None:
        nonlocal told
        journal = Journal.read(run.folder)
        tell(told, journal)
        told = journal

    with polling(look):
        train_on_cluster(run)
    return _publish(run, run.folder, told.latest, output)


def tune_model(trials: Trials, output: Store, tell: Callable[[int, Journal], None]) -> TrainedModel:
    """Run the trials that are left. As each ends, `tell` gets how many have, and its journal."""
    from pipelines.training.search import search

    told = set(trials.ended())

    def look() -> None:
        for name, journal in trials.ended().items():
            if name not in told:
                told.add(name)
                tell(len(told), journal)

    with polling(look):
        search(trials)
    best = trials.publish(output)
    return _publish(trials.run, output.beside(best["folder"]), best, output)


def _publish(
    run: TrainingRun, folder: Store, facts: Mapping[str, Any], output: Store
) -> TrainedModel:
    output.publish(MODEL, folder.read(MODEL))
    warnings = warnings_about(facts, run.course.trainable.searched, Journal.read(folder).start)
    return TrainedModel(output.locate(MODEL), facts, warnings)
