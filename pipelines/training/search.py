"""A search over the loss weights on Ray Tune, with Optuna to propose and ASHA to stop trials.

`Tuner.restore` would unpickle files from the output. An interrupted search is rebuilt from its
trials' journals instead, which also lets a finished one be extended.
"""

import logging
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from fusion.learned.training import DivergedError, Training
from pipelines.errors import ClusterError, first_line
from pipelines.training.distributed import train_on_cluster
from pipelines.training.hardware import BUSY, START_SECONDS
from pipelines.training.journal import Journal
from pipelines.training.recorder import Recorder
from pipelines.training.run import TrainingRun
from pipelines.training.trials import Trials

_RANDOM_TRIALS = 6
_QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


def search(trials: Trials) -> None:
    """Run trials until enough have ended."""
    run, count, ended = trials.run, trials.count, trials.ended()
    if len(ended) >= count:
        return
    os.environ.update(_QUIET)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)

    hardware = run.hardware
    # A trial of several workers only waits for them. Tune wants it to ask for something.
    resources = hardware.resources.bundle if hardware.workers == 1 else {"memory": 1e6}
    at_once = sum(map(hardware.resources.fitting_on, ray.nodes())) // hardware.workers
    with tempfile.TemporaryDirectory() as scratch:
        tune.Tuner(
            tune.with_resources(tune.with_parameters(_trial, trials=trials), resources),
            tune_config=tune.TuneConfig(
                metric="score",
                mode="max",
                search_alg=_searcher(trials, list(ended.values())),
                scheduler=_Halving(trials, ended),
                num_samples=count - len(ended),
                max_concurrent_trials=at_once,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Outcomes(trials)],
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        ).fit()


def _searcher(trials: Trials, ended: list[Journal]) -> OptunaSearch:
    most = trials.run.trainable.searched
    space: dict[str, Any] = {
        name: optuna.distributions.FloatDistribution(0, most[name]) for name in trials.free
    }
    tried = [trials.weights_of(journal) for journal in ended]
    # Another seed on each resumption, or the random trials would repeat themselves.
    seed = trials.run.settings.seed + len(ended)
    searcher = OptunaSearch(
        space,
        metric="score",
        mode="max",
        points_to_evaluate=[
            weights for weights in trials.openings.values() if weights not in tried
        ],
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
        self._openings, self._ended = list(trials.openings.values()), ended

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
        return self.CONTINUE if trial.config in self._openings else decision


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
        error = trial.get_error()
        self._trials.record_failure(trial.config, first_line(getattr(error, "cause", error)))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        patience = self._trials.run.hardware.wait_seconds + START_SECONDS
        if any(trial.status == trial.RUNNING for trial in trials):
            self._last_active = time.monotonic()
        elif time.monotonic() - self._last_active > patience:
            raise ClusterError(f"no trial could start: {BUSY}")


def _trial(weights: dict[str, float], trials: Trials) -> None:
    settings = trials.run.settings.model_validate(trials.run.settings.by_name | weights)
    run = replace(trials.run, settings=settings, folder=trials.folder_for(weights))
    try:
        (_train_here if run.hardware.workers == 1 else _train_in_stretches)(run)
    except DivergedError as error:  # A verdict on these weights, which Optuna should learn from.
        trials.record_failure(weights, str(error))
        tune.report({"score": 0.0, "validation": len(settings.validation_steps)})


def _train_here(run: TrainingRun) -> None:
    device = "cuda" if run.hardware.has_cuda else "cpu"
    training = Training(run.trainable, run.settings, run.split.readers_for(0, 1), device=device)
    recorder = Recorder(run, training)

    def report(losses: dict[str, float]) -> None:
        if metrics := recorder.after_step(losses):
            number = run.settings.validation_steps.index(training.step) + 1
            tune.report(metrics | {"validation": number})

    training.run(report)


def _train_in_stretches(run: TrainingRun) -> None:
    """Workers end before each report, so a trial that is stopped leaves none behind."""
    for number, step in enumerate(run.settings.validation_steps, 1):
        train_on_cluster(run, until=step)
        tune.report(Journal.read(run.folder).validations[step] | {"validation": number})
