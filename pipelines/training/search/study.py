"""The trials as an Optuna study: to propose the next, to weigh settings, and for its dashboard."""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState, create_trial

from fusion.methods.learned.search_space import SearchSpace, Values
from fusion.methods.learned.validation import direction_of
from pipelines.training.search.trials import Trial, ranked

_RANDOM_TRIALS = 6
_INFORMED_PROPOSALS, _RANDOM_PROPOSALS = 5, 300
_FEWEST_TO_WEIGH = 6


def proposals(space: SearchSpace, trials: list[Trial]) -> Iterator[Values]:
    """The most promising values first, and then random ones. They may have been tried."""
    # A seed for each trial, so that a resumed search does not propose the same again.
    seed = (space.settings.seed * 1000 + len(trials)) % 2**32
    samplers = {
        optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed): _INFORMED_PROPOSALS,
        optuna.samplers.RandomSampler(seed): _RANDOM_PROPOSALS,
    }
    study = _empty_study(space)
    # The sampler passes over failures, and takes a trial that was pruned unscored for the worst.
    study.add_trials(_frozen(space, each, TrialState.PRUNED) for each in trials if each.has_ended)
    for study.sampler, count in samplers.items():
        for _ in range(count):
            yield space.rounded(study.ask(dict(space.ranges)).params)


def importances(space: SearchSpace, trials: list[Trial]) -> dict[str, float]:
    """Each setting's share in what set the best trials apart. Ranks let stopped trials count."""
    inside = [each for each in trials if _params(space, each).keys() == space.ranges.keys()]
    if len(order := ranked(inside, space)) < _FEWEST_TO_WEIGH:
        return {}
    study = optuna.create_study()
    study.add_trials(
        create_trial(params=_params(space, each), distributions=dict(space.ranges), value=rank)
        for rank, each in enumerate(order)
    )
    return optuna.importance.get_param_importances(study)


def study_file(space: SearchSpace, trials: list[Trial], name: str) -> bytes:
    """In Optuna's journal format, with our trials' numbers."""
    by_number = {trial.number: _frozen(space, trial, TrialState.FAIL) for trial in trials}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "study")
        storage = JournalStorage(JournalFileBackend(str(path)))
        study = _empty_study(space, storage=storage, study_name=name)
        for number in range(max(by_number, default=-1) + 1):
            study.add_trial(by_number.get(number) or create_trial(state=TrialState.FAIL))
        return path.read_bytes()


def _empty_study(space: SearchSpace, **where: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    is_higher_better = direction_of(space.settings.objective) > 0
    return optuna.create_study(direction="maximize" if is_higher_better else "minimize", **where)


def _params(space: SearchSpace, trial: Trial) -> Values:
    values = space.values_in(trial.journal.settings)
    return {name: value for name, value in values.items() if space.holds(name, value)}


def _frozen(space: SearchSpace, trial: Trial, failure: TrialState) -> FrozenTrial:
    journal, objective, params = trial.journal, space.settings.objective, _params(space, trial)
    states = {"finished": TrialState.COMPLETE, "stopped": TrialState.PRUNED}
    validations = trial.by_validation(space) if trial.is_scored else {}
    frozen = create_trial(
        state=states.get(journal.outcome, failure),
        value=journal.best[objective] if trial.is_finished else None,
        params=params,
        distributions={name: space.ranges[name] for name in params},
        intermediate_values={number: each[objective] for number, each in validations.items()},
        user_attrs={"status": journal.outcome, "error": journal.error, "folder": trial.key},
    )
    frozen.datetime_start = frozen.datetime_complete = datetime.fromtimestamp(journal.started)
    return frozen
