"""Searches whose scores are made up, so that what they should find is known. No Ray is needed."""

import io
import math

import numpy as np
import optuna
import pyarrow.parquet as pq
import pytest
from optuna.storages.journal import JournalFileBackend

from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.course import Course
from pipelines.storage import Store
from pipelines.training.run import inside
from pipelines.training.search.state import Search
from pipelines.training.search.study import importances, study_file
from pipelines.training.search.table import table_file
from pipelines.training.search.verdict import verdict_of

TONE_AND_RATE = "tone=0:30", "learning_rate=log:1e-4:1e-1"


def search_in(folder, words=TONE_AND_RATE, **settings):
    course = Course.of("aaf", None, {"validations": 2, **settings}, search=words)
    return Search(course.space(course.settings()), course.budget, Store.at(folder))


def train(search, trial, value, step=400):
    journal = trial.journal.model_copy()
    journal.best = {"score": 0.5, search.objective: value}
    journal.validations, journal.best_step = {step: journal.best}, step
    journal.outcome = "finished" if step == 400 else "unfinished"
    journal.write(inside(search.folder, trial.key))


def finished(search, objective):
    while trial := search.begin():
        train(search, trial, objective(trial.journal.settings))
        search.end(trial.key)
    assert search.is_over
    return search


def noise(seed):
    random = np.random.default_rng(seed)
    return lambda settings: random.normal(0.7, 0.01)


def peaked_at(rate, seed=0):
    around = noise(seed)
    return lambda given: around(given) - 0.1 * abs(math.log10(given["learning_rate"] / rate))


def test_a_search_over_noise_says_so_in_at_least_9_of_10_seeds(tmp_path):
    searches = [
        finished(search_in(tmp_path / str(n), trials=10, seed=n), noise(n)) for n in range(10)
    ]
    quiet = [each for each in searches if str(each.verdict).startswith("within noise")]
    assert len(quiet) >= 9
    assert all(search.choice == {} for search in quiet)


def test_noise_is_called_a_gain_in_under_1_of_20_verdicts():
    scores = np.random.default_rng(0).normal(size=(1000, 4, 5))
    verdicts = [verdict_of("score", first, dict(enumerate(rest))) for first, *rest in scores]
    assert 0 < np.mean([verdict.is_better for verdict in verdicts]) < 0.05


@pytest.mark.parametrize(("objective", "sign"), [("score", 1), ("q_cv", -1)])
def test_a_planted_optimum_is_found_and_its_setting_matters_most(tmp_path, objective, sign):
    peak = peaked_at(1e-3)
    search = finished(search_in(tmp_path, objective=objective), lambda given: sign * peak(given))
    assert "is better than the defaults" in str(search.verdict)
    assert 1e-3 / 1.5 < search.choice["learning_rate"] < 1e-3 * 1.5
    gain = search.verdict.gains[search.verdict.leader]
    true = 0.1 * (math.log10(0.015 / 1e-3) - abs(math.log10(search.choice["learning_rate"] / 1e-3)))
    assert gain.low < true < gain.high
    assert next(iter(importances(search.space, search.trials))) == "learning_rate"


def test_defaults_that_win_are_said_to_even_from_outside_the_range(tmp_path):
    search = search_in(tmp_path, ["learning_rate=1e-4:1e-3"], trials=5)
    finished(search, peaked_at(0.015))
    assert str(search.verdict).startswith("the defaults win")
    assert search.choice == {}


def test_a_finalist_that_fails_on_any_seed_is_out():
    verdict = verdict_of("score", [1, 2, 3], {4: [9, 10, math.nan], 5: [1.1, 1.9, 3]})
    assert (list(verdict.gains), verdict.is_better) == ([5], False)


def test_repeats_wait_for_the_last_trial_and_have_seeds_that_no_trial_had(tmp_path):
    search = search_in(tmp_path, trials=2, seeds=2, seed=7)
    first, second = search.begin(), search.begin()
    train(search, first, 0.5)
    search.end(first.key)
    assert (search.begin(), search.is_idle, search.verdict) == (None, False, None)
    train(search, second, 0.5)
    search.end(second.key)
    repeats = sorted((each.number, each.seed) for each in iter(search.begin, None))
    assert repeats == [(0, 8), (0, 9), (1, 8), (1, 9)]


def test_few_choices_are_each_tried_once_and_every_value_fits_its_setting(tmp_path):
    search = search_in(tmp_path, ["width=log:4:12", "tone=0,1"], detail=0, edges=0, heat=0, seeds=0)
    tried = [tuple(search.values_of(each).values()) for each in finished(search, noise(0)).trials]
    assert sorted(tried) == [(4, 1), (8, 1), (12, 1), (16, 10)]
    assert Search(search.space, search.budget, search.folder).is_over


def test_a_killed_search_finishes_what_it_began_and_more_trials_extend_it(tmp_path):
    killed = search_in(tmp_path, trials=3, seeds=2)
    begun = [killed.begin(), killed.begin()]
    resumed = search_in(tmp_path, trials=3, seeds=2)
    assert "none yet" in resumed.why_no_verdict
    finished(resumed, noise(0))
    assert [each.journal.settings for each in resumed.trials[:2]] == [
        each.journal.settings for each in begun
    ]
    extended = finished(search_in(tmp_path, trials=5, seeds=2), noise(1))
    assert [each.number for each in extended.trials] == [0, 1, 2, 3, 4]
    assert all(each in extended.all for each in resumed.all)


def test_the_table_and_the_study_agree_and_tell_stopped_scores_apart(tmp_path):
    search = search_in(tmp_path)
    done, stopped, failed, unfinished = (search.begin() for _ in range(4))
    train(search, done, 0.6)
    train(search, stopped, 0.9, step=200)
    for trial, error in ((done, None), (stopped, None), (failed, "its node is gone")):
        search.end(trial.key, error)

    rows = pq.read_table(io.BytesIO(table_file(search, AafTrainable))).to_pylist()
    assert [
        (r["trial"], r["status"], r["score"], r["early_objective"], r["error"]) for r in rows
    ] == [
        (0, "finished", 0.6, None, None),
        (1, "stopped", None, 0.9, None),
        (2, "failed", None, None, "its node is gone"),
        (3, "unfinished", None, None, None),
    ]
    assert rows[3]["folder"] == f"{tmp_path}/{unfinished.key}" == f"{tmp_path}/trials/003"

    (path := tmp_path / "study.log").write_bytes(study_file(search.space, search.trials, "mine"))
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    trials = optuna.load_study(study_name="mine", storage=storage).trials
    assert [each.state.name for each in trials] == ["COMPLETE", "PRUNED", "FAIL", "FAIL"]
    assert [each.params["tone"] for each in trials] == [row["tone"] for row in rows]
