"""The trainings of a search, as they are stored.

`Tuner.restore` would unpickle files from the output. A search is rebuilt from its journals
instead, which also lets a finished one be extended.
"""

import math
from typing import NamedTuple

from fusion.methods.learned.search_space import SearchSpace
from fusion.methods.learned.validation import merit
from pipelines.storage import Store
from pipelines.training.journal import JOURNAL, Journal
from pipelines.training.run import inside

TRIALS, REPEATS = "trials", "repeats"


class Trial(NamedTuple):
    """One of a search's trials, or a repeat of one with another seed."""

    key: str
    """Its folder, within the search's."""
    journal: Journal

    @property
    def number(self) -> int:
        assert self.journal.trial is not None
        return self.journal.trial

    @property
    def seed(self) -> int:
        return int(self.journal.settings["seed"])

    @property
    def is_repeat(self) -> bool:
        return self.key.startswith(REPEATS)

    @property
    def has_ended(self) -> bool:
        return self.journal.outcome != "unfinished"

    @property
    def is_finished(self) -> bool:
        return self.journal.outcome == "finished"

    @property
    def is_scored(self) -> bool:
        return bool(self.journal.best) and self.journal.outcome != "failed"

    def merit(self, objective: str) -> float:
        """That of its best validation, so far."""
        return merit(self.journal.best, objective) if self.is_scored else math.nan

    def by_validation(self, space: SearchSpace) -> dict[int, dict[str, float]]:
        """Its metrics, by the validations' numbers from 1."""
        settings = space.settings.model_copy(update={"steps": self.journal.settings["steps"]})
        steps = enumerate(settings.validation_steps, 1)
        validations = self.journal.validations
        return {number: validations[step] for number, step in steps if step in validations}


def trial_keys(folder: Store) -> list[str]:
    keys = (key for kind in (TRIALS, REPEATS) for key in folder.list(kind))
    return sorted(key.removesuffix(f"/{JOURNAL}") for key in keys if key.endswith(f"/{JOURNAL}"))


def read_trials(folder: Store, space: SearchSpace) -> list[Trial]:
    """One whose journal is damaged is left out, and its number is free again."""
    trials = (Trial(key, Journal.read(inside(folder, key))) for key in trial_keys(folder))
    whole = [trial for trial in trials if trial.journal.settings]

    def place(trial: Trial) -> tuple[int, float]:
        origin = space.origin(space.values_in(trial.journal.settings))
        return ("paper", "recipe", "search").index(origin), trial.journal.started

    # Releases 0.1 and 0.2 stored no numbers.
    unnumbered = sorted((trial for trial in whole if trial.journal.trial is None), key=place)
    for trial in unnumbered:
        trial.journal.trial = free_number(whole)
        trial.journal.write(inside(folder, trial.key))
    return whole


def free_number(trials: list[Trial]) -> int:
    """From 0, as Optuna counts."""
    taken = {trial.journal.trial for trial in trials if not trial.is_repeat}
    return min(set(range(len(taken) + 1)) - taken)


def ranked(trials: list[Trial], space: SearchSpace) -> list[Trial]:
    """The best first: those that finished, and then the others by how far they came."""

    def standing(trial: Trial) -> tuple[float, float]:
        reached = math.inf if trial.is_finished else max(trial.by_validation(space), default=0)
        return reached, trial.merit(space.settings.objective)

    scored = (trial for trial in trials if trial.is_scored and trial.has_ended)
    return sorted(scored, key=standing, reverse=True)
