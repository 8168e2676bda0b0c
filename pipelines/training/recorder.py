"""A worker's way through a run: train, validate with the others, and record it if it leads."""

import math
import time
from collections.abc import Generator
from statistics import fmean
from typing import NamedTuple

from fusion.errors import InputError
from fusion.methods.learned.tensorboard import tensorboard_events
from fusion.methods.learned.training import Training
from fusion.methods.learned.validation import Validation, merit
from pipelines.training.journal import MODEL, Journal, Metrics
from pipelines.training.run import TrainingRun

_JOURNAL_EVERY_SECONDS = 3.0


class Report(NamedTuple):
    validation: int
    """Its number, from 1."""
    metrics: Metrics
    is_last: bool


def train_and_record(run: TrainingRun, training: Training) -> Generator[Report, None, None]:
    """Trains up to the next validation each time that it is asked for a report."""

    def validate() -> Validation:
        pairs = run.split.validation_pairs(training.worker, run.hardware.workers)
        validation, objective = training.validate(pairs), run.settings.objective
        if math.isnan(merit(validation.metrics, objective)):
            raise InputError(f"objective={objective} is defined for none of the held-out scenes")
        return validation

    run.split.require_validation()  # Fail now, not after the first stretch of training.
    start = validate().metrics if run.course.start is not None and not training.step else {}
    recorder = _Recorder(run, training, start) if training.worker == 0 else None
    for number, step in enumerate(run.settings.validation_steps, 1):
        if step <= training.step:
            continue
        training.run(recorder.after_step if recorder else lambda losses: None, until=step)
        validation = validate()
        is_last = training.of_first_worker(bool(recorder and recorder.after_validation(validation)))
        yield Report(number, validation.metrics, is_last)
        if is_last:
            return


class _Recorder:
    def __init__(self, run: TrainingRun, training: Training, start: Metrics) -> None:
        self._run, self._training = run, training
        self._losses: dict[int, Metrics] = {}
        self._journal = journal = Journal.read(run.folder)
        journal.settings, journal.start = run.settings.by_name, start or journal.start
        journal.resumed_from = step = training.step
        # The best model stays, even if it is later than the checkpoint.
        journal.validations = {n: each for n, each in journal.validations.items() if n <= step}
        self._write_journal()

    def after_step(self, losses: Metrics) -> None:
        self._losses[self._training.step] = losses
        if time.monotonic() >= self._due:
            self._write_journal()

    def after_validation(self, validation: Validation) -> bool:
        """Whether the training is over."""
        run, journal, step = self._run, self._journal, self._training.step
        mean_loss = fmean(terms["loss"] for terms in self._losses.values())
        journal.validations[step] = metrics = validation.metrics | {"loss": mean_loss}
        # A file for each validation, since an object store cannot append.
        for name, events in tensorboard_events(journal.settings, self._losses, validation).items():
            run.folder.publish(f"tensorboard/{name}", events)
        self._losses.clear()

        objective, patience = run.settings.objective, run.settings.patience
        if not journal.best or merit(metrics, objective) > merit(journal.best, objective):
            card = run.card.model_copy(update={"step": step, "metrics": validation.metrics})
            run.folder.publish(MODEL, self._training.model(card))
            journal.best_step, journal.best = step, metrics
        if 0 < patience <= sum(each > journal.best_step for each in journal.validations):
            journal.outcome = "finished"
        self._write_journal()
        return journal.outcome == "finished"

    def _write_journal(self) -> None:
        journal = self._journal
        journal.step = self._training.step
        if self._run.settings.steps in journal.validations:
            journal.outcome = "finished"
        journal.write(self._run.folder)
        self._due = time.monotonic() + _JOURNAL_EVERY_SECONDS
