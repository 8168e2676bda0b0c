"""A search over the loss weights on Ray Tune, with Optuna to propose and ASHA to stop trials.

`Tuner.restore` would unpickle files from the output. An interrupted search is rebuilt from its
trials' journals instead, which also lets a finished one be extended.
"""

import logging
import os
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import optuna
import ray
from ray import tune
from ray.autoscaler.sdk import request_resources
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch

from fusion.methods.learned.training import DivergedError
from pipelines.errors import ClusterError, first_line
from pipelines.training.distributed import train_on_cluster
from pipelines.training.hardware import BUSY, START_SECONDS, Hardware
from pipelines.training.journal import Journal
from pipelines.training.recorder import train_and_record
from pipelines.training.run import TrainingRun
from pipelines.training.trials import Trials

_RANDOM_TRIALS = 6
_MOST_ASKED = 8  # Optuna learns only from trials that have ended, so all at once would be blind.
_QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


def search(trials: Trials) -> None:
    """Run trials until enough have ended."""
    hardware, ended = trials.run.hardware, trials.ended()
    if (left := trials.count - len(ended)) <= 0:
        return
    os.environ.update(_QUIET)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)

    # A trial of several workers only waits for them. Tune wants it to ask for something.
    resources = hardware.resources.bundle if hardware.workers == 1 else {"memory": 1e6}
    searcher = ConcurrencyLimiter(_searcher(trials, list(ended.values())), _room_for(hardware))
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(_Growth(searcher, hardware, left)) as growth,
    ):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(_trial, trials=trials), resources),
            tune_config=tune.TuneConfig(
                metric="score",
                mode="max",
                search_alg=searcher,
                scheduler=_Halving(trials, ended),
                num_samples=left,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Outcomes(trials), growth],
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        ).fit()


def _searcher(trials: Trials, ended: list[Journal]) -> OptunaSearch:
    most, yardsticks = trials.space.most, trials.space.yardsticks.values()
    space: Any = {name: optuna.distributions.FloatDistribution(0, most[name]) for name in most}
    tried = [trials.space.weights_in(journal.settings) for journal in ended]
    # Another seed on each resumption, or the random trials would repeat themselves.
    seed = trials.run.settings.seed + len(ended)
    searcher = OptunaSearch(
        space,
        metric="score",
        mode="max",
        points_to_evaluate=[weights for weights in yardsticks if weights not in tried],
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
    )
    for weights, journal in zip(tried, ended, strict=True):
        if all(weights[name] <= most[name] for name in weights):
            searcher.add_evaluated_point(weights, journal.latest.get("score", 0))
    return searcher


class _Halving(ASHAScheduler):
    """Stops the worse half after 1, 2, 4... validations, but never a trial to compare with."""

    def __init__(self, trials: Trials, ended: Mapping[str, Journal]) -> None:
        last = len(trials.run.settings.validation_steps)
        super().__init__("validation", max_t=last, reduction_factor=2)
        self._yardsticks, self._ended = list(trials.space.yardsticks.values()), ended

    def set_search_properties(self, *objective: Any, **more: Any) -> bool:
        """Once the metric is known, replay the trials of earlier runs."""
        accepted = super().set_search_properties(*objective, **more)
        no_controller: Any = None
        for name, journal in self._ended.items():
            trial: Any = SimpleNamespace(trial_id=name)
            self.on_trial_add(no_controller, trial)
            for number, metrics in enumerate(journal.validations.values(), 1):
                super().on_trial_result(no_controller, trial, metrics | {"validation": number})
        return accepted

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        return self.CONTINUE if trial.config in self._yardsticks else decision


def _room_for(hardware: Hardware) -> int:
    """How many trials can run at once."""
    return max(sum(map(hardware.resources.fitting_on, ray.nodes())) // hardware.workers, 1)


class _Growth(tune.Callback):
    """Asks an autoscaler for room for the trials that are left, and fills what there is."""

    def __init__(self, searcher: ConcurrencyLimiter, hardware: Hardware, count: int) -> None:
        self._searcher, self._hardware, self._count, self._asked = searcher, hardware, count, 0

    def on_step_begin(self, iteration: int, trials: Any, **info: Any) -> None:
        self._searcher.max_concurrent = _room_for(self._hardware)
        self._ask(min(self._count - sum(trial.is_finished() for trial in trials), _MOST_ASKED))

    def close(self) -> None:
        self._ask(0)

    def _ask(self, count: int) -> None:
        if count != self._asked:
            request_resources(
                bundles=[self._hardware.resources.bundle] * self._hardware.workers * count
            )
            self._asked = count


class _Outcomes(tune.Callback):
    """Writes down how each trial ended, and gives up on a cluster that starts none."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._last_active = trials, time.monotonic()

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        folder = self._trials.folder_for(trial.config)
        journal = Journal.read(folder)
        if journal.outcome == "running":
            journal.outcome = "stopped"
            journal.write(folder)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        error = trial.get_pickled_error() or ClusterError("Ray Tune lost the trial")
        self._trials.record_failure(trial.config, first_line(getattr(error, "cause", error)))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        patience = self._trials.run.hardware.wait_seconds + START_SECONDS
        if any(trial.status == trial.RUNNING for trial in trials):
            self._last_active = time.monotonic()
        elif time.monotonic() - self._last_active > patience:
            raise ClusterError(f"no trial could start: {BUSY}")


def _trial(weights: dict[str, float], trials: Trials) -> None:
    settings = trials.space.settings_with(weights)
    run = replace(trials.run, settings=settings, folder=trials.folder_for(weights))
    try:
        (_train_here if run.hardware.workers == 1 else _train_in_stretches)(run)
    except DivergedError as error:  # A verdict on these weights, which Optuna should learn from.
        trials.record_failure(weights, str(error))
        tune.report({"score": 0.0, "validation": len(settings.validation_steps)})


def _train_here(run: TrainingRun) -> None:
    training = run.training(device="cuda" if run.hardware.has_cuda else "cpu")

    def report(metrics: dict[str, float]) -> None:
        tune.report(
            metrics | {"validation": run.settings.validation_steps.index(training.step) + 1}
        )

    train_and_record(run, training, report)


def _train_in_stretches(run: TrainingRun) -> None:
    """Workers end before each report, so a trial that is stopped leaves none behind."""
    for number, step in enumerate(run.settings.validation_steps, 1):
        train_on_cluster(run, until=step)
        tune.report(Journal.read(run.folder).validations[step] | {"validation": number})
