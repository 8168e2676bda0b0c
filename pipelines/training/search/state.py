"""A search as it stands, and what it trains next. It knows nothing of Ray."""

import copy
from collections.abc import Iterator
from itertools import chain
from typing import NoReturn, Self

from fusion.errors import SettingsError
from fusion.methods.learned.course import Budget
from fusion.methods.learned.search_space import SearchSpace, Values
from pipelines.storage import Store
from pipelines.training.journal import Journal
from pipelines.training.run import inside
from pipelines.training.search.study import proposals
from pipelines.training.search.trials import (
    REPEATS,
    TRIALS,
    Trial,
    free_number,
    ranked,
    read_trials,
)
from pipelines.training.search.verdict import Verdict, verdict_of


class Search:
    """Call `begin` for work until it gives none while `is_idle`, and `end` as each piece does."""

    def __init__(self, space: SearchSpace, budget: Budget, folder: Store) -> None:
        self.space, self.budget, self.folder = space, budget, folder
        self.objective = space.settings.objective
        self._by_key = {trial.key: trial for trial in read_trials(folder, space)}
        self._running: set[str] = set()
        self._has_tried_all = False

    def begin(self) -> Trial | None:
        """What an earlier job left unfinished, then new trials, and after those the repeats."""
        left = (each for each in self.all if not (each.has_ended or each.key in self._running))
        if trial := next(chain(left, self._new_trials(), self._new_repeats()), None):
            trial.journal.write(inside(self.folder, trial.key))
            self._by_key[trial.key] = trial
            self._running.add(trial.key)
        return trial

    def end(self, key: str, error: str | None = None) -> None:
        """One that neither finished nor failed was stopped early."""
        journal = self._read(key)
        if error:
            journal.outcome, journal.error = "failed", error
        elif journal.outcome == "unfinished":
            journal.outcome = "stopped"
        journal.write(inside(self.folder, key))
        self._by_key[key] = Trial(key, journal)
        self._running.discard(key)

    def refresh(self) -> None:
        """See how far those have come that have not ended."""
        for key in list(self._running):
            self._by_key[key] = Trial(key, self._read(key))

    def snapshot(self) -> Self:
        """For another thread to read."""
        still = copy.copy(self)
        still._by_key = self._by_key.copy()
        return still

    def __getitem__(self, key: str) -> Trial:
        return self._by_key[key]

    @property
    def is_idle(self) -> bool:
        return not self._running

    @property
    def is_over(self) -> bool:
        has_ended = all(trial.has_ended for trial in self.all)
        return has_ended and not any(chain(self._new_trials(), self._new_repeats()))

    @property
    def all(self) -> list[Trial]:
        return sorted(self._by_key.values(), key=lambda trial: (trial.number, trial.seed))

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial in self.all if not trial.is_repeat]

    @property
    def most_left(self) -> int:
        """How many trainings may still have to end."""
        budget = self.budget
        planned = budget.trials + min(budget.finalists + 1, budget.trials) * budget.seeds
        return max(planned - sum(trial.has_ended for trial in self.all), len(self._running))

    def values_of(self, trial: Trial) -> Values:
        return self.space.values_in(trial.journal.settings)

    @property
    def defaults(self) -> Trial | None:
        return next((t for t in self.trials if self.values_of(t) == self.space.defaults), None)

    @property
    def finalists(self) -> list[Trial]:
        defaults = self.defaults
        others = (trial for trial in ranked(self.trials, self.space) if trial is not defaults)
        return list(others)[: self.budget.finalists]

    def repeats_of(self, trial: Trial) -> list[Trial]:
        keys = self._repeat_keys(trial).values()
        return [self[key] for key in keys if key in self._by_key and self[key].has_ended]

    @property
    def verdict(self) -> Verdict | None:
        """None until all repeats have ended."""
        merits = {
            trial.number: [each.merit(self.objective) for each in self.repeats_of(trial)]
            for trial in self._contestants()
        }
        if not merits or any(len(each) < self.budget.seeds for each in merits.values()):
            return None
        defaults = merits.pop(next(iter(merits)))
        return verdict_of(self.objective, defaults, merits)

    @property
    def why_no_verdict(self) -> str:
        if not self.is_over:
            return "none yet. The same command goes on with the search."
        if not self.budget.seeds:
            return "none, as seeds=0. The best trial may only have been lucky."
        return "none, as the defaults or the other trials failed, or were not run."

    @property
    def choice(self) -> Values:
        """The values to train with: the defaults, unless others are known to do better."""
        if verdict := self.verdict:
            leader = next(each for each in self.finalists if each.number == verdict.leader)
            return self.values_of(leader) if verdict.is_better else {}
        is_tested = self.budget.seeds and (defaults := self.defaults) and defaults.is_finished
        order = ranked(self.trials, self.space)
        return {} if is_tested or not order else self.values_of(order[0])

    def best_model(self, number: int | None = None) -> Trial | None:
        """The training whose model did best: of all, or of one trial and its repeats."""
        scored = (each for each in self.all if each.is_scored and number in (None, each.number))
        return max(scored, key=lambda trial: trial.merit(self.objective), default=None)

    def refuse(self) -> NoReturn:
        errors = (trial.journal.error for trial in self.all if trial.journal.error)
        raise SettingsError(f"no trial gave a model: {next(errors, 'none was run')}")

    def _read(self, key: str) -> Journal:
        stored = Journal.read(inside(self.folder, key))
        return stored if stored.trial is not None else self[key].journal.model_copy()

    def _is_complete(self) -> bool:
        return self._has_tried_all or len(self.trials) >= self.budget.trials

    def _new_trials(self) -> Iterator[Trial]:
        if self._is_complete():
            return
        trials, space = self.trials, self.space
        tried, number = list(map(self.values_of, trials)), free_number(trials)
        for values in chain(space.yardsticks.values(), proposals(space, trials)):
            if values not in tried and (settings := space.settings_with(values)):
                yield Trial(
                    f"{TRIALS}/{number:03}", Journal(trial=number, settings=settings.by_name)
                )
        self._has_tried_all = True

    def _contestants(self) -> list[Trial]:
        """The defaults and then the finalists, once all trials have ended."""
        if not (self._is_complete() and all(trial.has_ended for trial in self.trials)):
            return []
        defaults, finalists = self.defaults, self.finalists
        return [defaults, *finalists] if defaults and finalists else []

    def _repeat_keys(self, trial: Trial) -> dict[int, str]:
        seeds = range(trial.seed + 1, trial.seed + 1 + self.budget.seeds)
        return {seed: f"{REPEATS}/{trial.number:03}-seed-{seed}" for seed in seeds}

    def _new_repeats(self) -> Iterator[Trial]:
        for trial in self._contestants():
            for seed, key in self._repeat_keys(trial).items():
                if key not in self._by_key:
                    settings = trial.journal.settings | {"seed": seed}
                    yield Trial(key, Journal(trial=trial.number, settings=settings))
