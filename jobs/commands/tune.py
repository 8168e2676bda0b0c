"""`nightfuse tune`."""

import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import typer

from jobs.commands.train import describe, show_outcome, show_plan
from jobs.options import ConfigFile, Flags, takes
from jobs.output import say
from pipelines.training.config import TuneConfig

if TYPE_CHECKING:
    from pipelines.training.run import TrainingRun
    from pipelines.training.search.trials import Trial


@takes(TuneConfig, without=("task",))
def tune(flags: Flags, context: typer.Context, config: ConfigFile = None) -> None:
    """Search for the settings with which a network fuses an archive best, and test the winner.

    Takes the settings of train, and --set trials=N, finalists=N and seeds=N. A setting that is set
    stays fixed. The same command resumes a search, and more trials extend it.
    """
    from pipelines.training.delivery import Validator
    from pipelines.training.jobs import open_search, planned_training, tune_model
    from pipelines.training.search.on_tune import named_callbacks
    from pipelines.training.search.publishing import PAGE, STUDY, TABLE, Publisher

    chosen = TuneConfig.load(config, flags)
    callbacks, output = named_callbacks(chosen.callback), chosen.output_store
    with planned_training(chosen) as run:
        show_plan(run)
        search = open_search(validator := Validator(run))
        say(f"Searching {', '.join(search.space.ranges)}")
        if idle := search.space.idle:
            say(f"Not searching {', '.join(idle)}, which cannot matter with these settings")
        if ended := sum(trial.has_ended for trial in search.trials):
            say(f"Resuming after {ended} of {search.budget.trials} trials")
        command_for = partial(train_command, dict(_given(context)), flags.get("set", {}), run)
        publisher = Publisher(search, validator, output, command_for, say)
        delivery = tune_model(publisher, callbacks, partial(_show_trial, search.objective))

    say(f"Verdict: {search.verdict or search.why_no_verdict}")
    say(f"To train for longer: {command_for(search.choice)}")
    say(f"Page:        {output.locate(PAGE)}")
    say(f"Trials:      {output.locate(TABLE)}; optuna-dashboard opens {STUDY} beside it")
    if best := search.best_model():
        metrics = describe(delivery.metrics, search.objective)
        say(f"Best model:  trial {best.number}, seed {best.seed}: {metrics}")
    show_outcome(run, delivery._replace(replaced=None))


def _show_trial(objective: str, trial: "Trial") -> None:
    journal, seed = trial.journal, f", seed {trial.seed}," if trial.is_repeat else ""
    result = journal.error or describe(journal.best, objective)
    say(f"Trial {trial.number}{seed} {journal.outcome} at step {journal.step}: {result}")


def _given(context: typer.Context) -> Iterator[tuple[str, list[str]]]:
    """Each parameter's words, as they were typed."""
    for parameter in context.command.params:
        name, flag = str(parameter.name), parameter.opts[0]
        if given := context.params[name]:
            values = given if isinstance(given, list | tuple) else [given]
            words = ([flag] if each is True else [flag, each] for each in values)
            yield name, [word for pair in words for word in pair] if flag[0] == "-" else [given]


def train_command(
    given: Mapping[str, list[str]],
    settings: Mapping[str, Any],
    run: "TrainingRun",
    values: Mapping[str, Any],
) -> str:
    """All that shaped the trials, with these values, for as long as the recipe trains."""
    course, hardware = run.course, run.hardware
    stated = {
        "--method": course.trainable.files.method,
        "--recipe": course.recipe_name(on_gpu=hardware.has_cuda),
        "--workers": str(hardware.workers),
    }
    left_out = {"method", "recipe", "workers", "set", "search", "callback"}
    words = [word for name in given if name not in left_out for word in given[name]]
    words += [word for pair in stated.items() for word in pair]
    kept = {key: value for key, value in settings.items() if key not in course.budget._fields}
    for key, value in (
        kept | course.full_length(hardware.workers, on_gpu=hardware.has_cuda) | dict(values)
    ).items():
        words += ["--set", f"{key}={value}"]
    return shlex.join(["nightfuse", "train", *words])
