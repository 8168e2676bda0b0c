"""Runs that releases 0.1 and 0.2 stored. Their score did not count lost warm bodies."""

from pipelines.storage import Store
from pipelines.training.delivery import Validator
from pipelines.training.journal import MODEL, Journal


def score_anew(folder: Store, validator: Validator) -> None:
    """Of such a run only the last model was kept, so that is all that can be scored."""
    journal = Journal.read(folder)
    if journal.format != 1:
        return
    journal.format, former = 2, journal.validations
    journal.former_validations, journal.validations = former, {}
    journal.start = validator.of_start.metrics if validator.of_start else {}
    if former:
        journal.best_step = step = max(former)
        metrics = validator.of_model(folder.read(MODEL), folder.locate(MODEL)).metrics
        journal.validations[step] = journal.best = metrics | {"loss": former[step]["loss"]}
    journal.write(folder)
