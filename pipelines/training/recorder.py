"""What the leading worker does between steps: validate, and write the journal and events."""

import tempfile
import time
from pathlib import Path
from statistics import fmean

from tensorboardX import SummaryWriter

from fusion.learned.training import Training
from fusion.learned.validation import Validation
from pipelines.training.journal import MODEL, Journal
from pipelines.training.run import TrainingRun

_JOURNAL_EVERY_SECONDS = 3.0


class Recorder:
    def __init__(self, run: TrainingRun, training: Training) -> None:
        self._run, self._training = run, training
        self._losses: dict[int, dict[str, float]] = {}
        next(run.split.validation_pairs())  # Fail now, not after the first stretch of training.

        earlier = Journal.read(run.folder).validations
        self._journal = Journal(
            settings=run.settings.by_name,
            resumed_from=training.step,
            validations={step: earlier[step] for step in earlier if step <= training.step},
        )
        self._write_journal()

    def after_step(self, losses: dict[str, float]) -> dict[str, float] | None:
        """Give the validation's metrics, if one was due."""
        step = self._training.step
        self._losses[step] = losses
        metrics = None
        if step in self._run.settings.validation_steps:
            validation = self._training.validate(self._run.split.validation_pairs())
            mean_loss = fmean(terms["loss"] for terms in self._losses.values())
            metrics = self._journal.validations[step] = validation.metrics | {"loss": mean_loss}
            self._write_events(validation)
            self._losses.clear()
            self._run.folder.publish(MODEL, self._training.model())
        if metrics or time.monotonic() >= self._due:
            self._write_journal()
        return metrics

    def _write_journal(self) -> None:
        self._journal.step = self._training.step
        if self._journal.step == self._run.settings.steps:
            self._journal.outcome = "finished"
        self._journal.write(self._run.folder)
        self._due = time.monotonic() + _JOURNAL_EVERY_SECONDS

    def _write_events(self, validation: Validation) -> None:
        """A file for each validation, since an object store cannot append."""
        now = self._training.step
        with tempfile.TemporaryDirectory() as scratch:
            with SummaryWriter(scratch, filename_suffix=f".{now:09}") as writer:
                for step, terms in self._losses.items():
                    for name, value in terms.items():
                        writer.add_scalar(f"training/{name}", value, step)
                for name, value in validation.metrics.items():
                    writer.add_scalar(f"validation/{name}", value, now)
                for number, picture in enumerate(validation.pictures, 1):
                    writer.add_image(f"infrared_visible_fused/{number}", picture[None], now)
            for events in Path(scratch).iterdir():
                self._run.folder.publish(f"tensorboard/{events.name}", events.read_bytes())
