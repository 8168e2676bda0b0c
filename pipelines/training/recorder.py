"""A worker's way through a run: train, validate with the others, and record it if it leads."""

import time
from collections.abc import Callable
from statistics import fmean

from fusion.methods.learned.charts import tensorboard_events
from fusion.methods.learned.training import Training
from fusion.methods.learned.validation import Validation
from pipelines.training.journal import MODEL, Journal
from pipelines.training.run import TrainingRun

_JOURNAL_EVERY_SECONDS = 3.0


def train_and_record(
    run: TrainingRun,
    training: Training,
    report: Callable[[dict[str, float]], None],
    until: int | None = None,
) -> None:
    """`report` gets the metrics of each validation."""

    def validate() -> Validation:
        return training.validate(run.split.validation_pairs(training.worker, run.hardware.workers))

    def after_step(losses: dict[str, float]) -> None:
        validation = validate() if training.step in run.settings.validation_steps else None
        if recorder:
            recorder.after_step(losses, validation)
        if validation:
            report(validation.metrics)

    run.split.require_validation()  # Fail now, not after the first stretch of training.
    start = validate().metrics if run.course.start is not None and not training.step else {}
    recorder = _Recorder(run, training, start) if training.worker == 0 else None
    training.run(after_step, until)


class _Recorder:
    def __init__(self, run: TrainingRun, training: Training, start: dict[str, float]) -> None:
        self._run, self._training = run, training
        self._losses: dict[int, dict[str, float]] = {}
        earlier = Journal.read(run.folder)
        self._journal = Journal(
            settings=run.settings.by_name,
            resumed_from=training.step,
            validations={n: each for n, each in earlier.validations.items() if n <= training.step},
            start=start or earlier.start,
        )
        self._write_journal()

    def after_step(self, losses: dict[str, float], validation: Validation | None) -> None:
        step, folder = self._training.step, self._run.folder
        self._losses[step] = losses
        if validation:
            mean_loss = fmean(terms["loss"] for terms in self._losses.values())
            self._journal.validations[step] = validation.metrics | {"loss": mean_loss}
            # A file for each validation, since an object store cannot append.
            for name, events in tensorboard_events(self._losses, validation).items():
                folder.publish(f"tensorboard/{name}", events)
            self._losses.clear()
            folder.publish(MODEL, self._training.model())
        if validation or time.monotonic() >= self._due:
            self._write_journal()

    def _write_journal(self) -> None:
        self._journal.step = self._training.step
        if self._journal.step == self._run.settings.steps:
            self._journal.outcome = "finished"
        self._journal.write(self._run.folder)
        self._due = time.monotonic() + _JOURNAL_EVERY_SECONDS
