"""`nightfuse tune`."""

from functools import partial

from jobs.commands.train import describe, show_outcome, show_plan
from jobs.options import ConfigFile, Flags, takes
from jobs.output import say
from pipelines.training.config import TuneConfig
from pipelines.training.journal import Journal


@takes(TuneConfig, without=("task",))
def tune(flags: Flags, config: ConfigFile = None) -> None:
    """Search for the loss weights with which a network fuses an archive best.

    Takes --set trials=N and the settings of train. A weight that is set stays fixed. The same
    command resumes a search, and more trials extend it.
    """
    from pipelines.training.jobs import planned_training, tune_model
    from pipelines.training.trials import Trials

    chosen = TuneConfig.load(config, flags)
    with planned_training(chosen) as run:
        show_plan(run)
        trials = Trials(run)
        if ended := len(trials.ended()):
            say(f"Resuming after {ended} of {trials.count} trials")
        model = tune_model(trials, chosen.output_store, partial(_show_trial, trials.count))

    best = model.facts
    weights = " ".join(f"--set {name}={best[name]:.4g}" for name in run.course.trainable.searched)
    say(f"Best is trial {best['trial']}: {describe(best)}")
    say(f"To train it for longer: {weights}")
    say(f"Trials:      {chosen.output_store.locate('trials.parquet')}, plotted in scores.png")
    show_outcome(run, model)


def _show_trial(count: int, ended: int, journal: Journal) -> None:
    result = journal.error or describe(journal.latest)
    say(f"{ended}/{count} {journal.outcome} at step {journal.step}: {result}")
