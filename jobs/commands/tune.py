"""`nightfuse tune`."""

from functools import partial
from typing import Annotated

from typer import Option

from jobs import options
from jobs.commands.train import RecipeName, describe, show_outcome, show_plan
from jobs.output import say
from pipelines.training.journal import Journal


def tune(
    input: options.Input = None,
    output: options.Output = None,
    config: options.Config = None,
    recipe: RecipeName = None,
    settings: options.Settings = None,
    source: options.Sources = None,
    manifest: options.Manifest = None,
    ranges: options.Ranges = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    register: options.Register = None,
    time_tolerance: options.TimeTolerance = None,
    camera: options.Cameras = None,
    only: options.Only = None,
    limit: options.Limit = None,
    workers: Annotated[
        int | None, Option("--workers", metavar="N", help="Of each trial. [default: 1]")
    ] = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = None,
) -> None:
    """Search for the loss weights with which aaf fuses an archive best.

    Takes --set trials=N and the settings of train. A weight that is set stays fixed. The same
    command resumes a search, and more trials extend it.
    """
    flags = options.as_config_keys(locals())
    from pipelines.training.config import TuneConfig
    from pipelines.training.jobs import planned_search, tune_model

    chosen = TuneConfig.load(config, flags)
    with planned_search(chosen) as trials:
        show_plan(trials.run)
        if ended := len(trials.ended()):
            say(f"Resuming after {ended} of {trials.count} trials")
        model = tune_model(trials, chosen.output_store, partial(_show_trial, trials.count))

    best = model.facts
    weights = " ".join(f"--set {name}={best[name]:.4g}" for name in trials.run.trainable.searched)
    say(f"Best is trial {best['trial']}: {describe(best)}")
    say(f"To train it for longer: {weights}")
    say(f"Trials:      {chosen.output_store.locate('trials.parquet')}, plotted in scores.png")
    show_outcome(trials.run, model)


def _show_trial(count: int, ended: int, journal: Journal) -> None:
    result = journal.error or describe(journal.latest)
    say(f"{ended}/{count} {journal.outcome} at step {journal.step}: {result}")
