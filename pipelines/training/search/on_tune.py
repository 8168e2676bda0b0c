"""Running a search's trainings on Ray Tune, with ASHA to stop the worse trials early."""

import logging
import os
import pkgutil
import tempfile
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.autoscaler.sdk import request_resources
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Searcher

from fusion.errors import InputError, SettingsError
from fusion.methods.learned.validation import direction_of
from pipelines.errors import ClusterError, describe, first_line
from pipelines.training.distributed import reports_from_cluster
from pipelines.training.hardware import BUSY, START_SECONDS, Hardware
from pipelines.training.journal import Journal
from pipelines.training.recorder import Report, train_and_record
from pipelines.training.run import TrainingRun, inside
from pipelines.training.search.state import Search

_MOST_ASKED = 8  # Optuna learns only from trials that have ended, so all at once would be blind.
_QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # A trial that fails reports only why.
}


def named_callbacks(arguments: Mapping[str, Mapping[str, Any]]) -> list[tune.Callback]:
    """From the dotted name of each class, and its keyword arguments."""
    callbacks = []
    for name, given in arguments.items():
        try:
            kind = pkgutil.resolve_name(name)
            if not (isinstance(kind, type) and issubclass(kind, tune.Callback)):
                raise TypeError("not a subclass of ray.tune.Callback")
            callbacks.append(kind(**given))
        except (ImportError, AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise SettingsError(f"--callback {name}: {first_line(error)}") from None
    return callbacks


def run_on_tune(search: Search, run: TrainingRun, callbacks: Sequence[tune.Callback]) -> None:
    if search.is_over:
        return
    os.environ.update(_QUIET)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    hardware = run.hardware
    # A trial of several workers only waits for them. Tune wants it to ask for something.
    resources = hardware.resources.bundle if hardware.workers == 1 else {"memory": 1e6}
    searcher = ConcurrencyLimiter(_Searcher(search), _room_for(hardware))
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(_Growth(searcher, hardware, search)) as growth,
    ):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(_Trainable, run=run), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_Halving(search),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=lambda trial: _name_of(search, trial.config["folder"]),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Outcomes(search, hardware), growth, *callbacks],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        ).fit()


def _name_of(search: Search, key: str) -> str:
    trial = search[key]
    return f"trial-{trial.number}" + (f"-seed-{trial.seed}" if trial.is_repeat else "")


class _Searcher(Searcher):
    def __init__(self, search: Search) -> None:
        super().__init__()
        self._search = search

    def suggest(self, trial_id: str) -> Any:
        if not (trial := self._search.begin()):
            return Searcher.FINISHED if self._search.is_idle else None
        return {**trial.journal.settings, "trial": trial.number, "folder": trial.key}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Outcomes` tells the search, since only a callback is given the error."""


class _Halving(ASHAScheduler):
    """Stops the worse half after 1, 2, 4... validations, but no yardstick and no repeat."""

    def __init__(self, search: Search) -> None:
        mode = "max" if direction_of(search.objective) > 0 else "min"
        last = search.space.settings.validations
        super().__init__("validation", search.objective, mode, last, reduction_factor=2)
        self._search = search
        no_controller: Any = None
        for ended in (trial for trial in search.trials if trial.has_ended):  # In earlier jobs.
            trial: Any = SimpleNamespace(trial_id=ended.key)
            self.on_trial_add(no_controller, trial)
            for number, metrics in ended.by_validation(search.space).items():
                super().on_trial_result(no_controller, trial, metrics | {"validation": number})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        search = self._search
        if (own := search[trial.config["folder"]]).is_repeat:
            return self.CONTINUE
        decision = super().on_trial_result(tune_controller, trial, result)
        return decision if search.space.origin(search.values_of(own)) == "search" else self.CONTINUE


def _room_for(hardware: Hardware) -> int:
    """How many trials can run at once."""
    return max(sum(map(hardware.resources.fitting_on, ray.nodes())) // hardware.workers, 1)


class _Growth(tune.Callback):
    """Asks an autoscaler for room for the trials that are left, and fills what there is."""

    def __init__(self, searcher: ConcurrencyLimiter, hardware: Hardware, search: Search) -> None:
        self._searcher, self._hardware, self._search, self._asked = searcher, hardware, search, 0

    def on_step_begin(self, iteration: int, trials: Any, **info: Any) -> None:
        self._searcher.max_concurrent = _room_for(self._hardware)
        self._ask(min(self._search.most_left, _MOST_ASKED))

    def close(self) -> None:
        self._ask(0)

    def _ask(self, count: int) -> None:
        if count != self._asked:
            request_resources(
                bundles=[self._hardware.resources.bundle] * self._hardware.workers * count
            )
            self._asked = count


class _Outcomes(tune.Callback):
    """Tells the search how each trial ended, and gives up on a cluster that starts none."""

    def __init__(self, search: Search, hardware: Hardware) -> None:
        self._search, self._patience = search, hardware.wait_seconds + START_SECONDS
        self._last_active = time.monotonic()

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._search.end(trial.config["folder"], trial.last_result.get("error"))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        error = trial.get_pickled_error() or ClusterError("Ray Tune lost the trial")
        self._search.end(trial.config["folder"], describe(getattr(error, "cause", None) or error))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if any(trial.status == trial.RUNNING for trial in trials):
            self._last_active = time.monotonic()
        elif time.monotonic() - self._last_active > self._patience:
            raise ClusterError(f"no trial could start: {BUSY}")


class _Trainable(tune.Trainable):
    """A class, since Tune waits for its `cleanup`: a stopped trial leaves no workers behind."""

    def setup(self, config: dict[str, Any], run: TrainingRun) -> None:  # type: ignore[override]
        self._run = run
        self._reports = _reports_of(run, config["folder"])

    def step(self) -> dict[str, Any]:
        try:
            report = next(self._reports, None)
        except (SettingsError, InputError) as error:  # Trying again would not help.
            return {"done": True, "error": str(error)}
        if report is None:
            return {"done": True}
        return {**report.metrics, "validation": report.validation, "done": report.is_last}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._reports = _reports_of(self._run, new_config["folder"])
        return True

    def cleanup(self) -> None:
        self._reports.close()


def _reports_of(search_run: TrainingRun, key: str) -> Generator[Report, None, None]:
    folder = inside(search_run.folder, key)
    if (journal := Journal.read(folder)).outcome == "finished":  # And then its worker was lost.
        return
    settings = search_run.settings.model_validate(journal.settings)
    run = replace(search_run, settings=settings, folder=folder)
    if run.hardware.workers > 1:
        yield from reports_from_cluster(run)
    else:
        yield from train_and_record(
            run, run.training(device="cuda" if run.hardware.has_cuda else "cpu")
        )
