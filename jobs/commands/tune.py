"""`nightfuse tune`."""

from typing import Annotated

from typer import Option

from fusion.errors import SettingsError
from jobs import options
from jobs.commands.train import RecipeName, describe, show_outcome, show_plan
from jobs.output import say
from pipelines.cluster.session import ray_session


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
    from pipelines.training.journal import MODEL, polling
    from pipelines.training.run import open_training_archive, plan_run
    from pipelines.training.trials import SPACE, Trials

    chosen = TuneConfig.load(config, flags)
    count, free = chosen.trials, tuple(name for name in SPACE if name not in chosen.set)
    if not free:
        raise SettingsError("every loss weight is set, so nothing is left to search: use train")
    archive = open_training_archive(chosen)
    with ray_session():
        from pipelines.training.search import search

        trials = Trials(plan_run(chosen, archive, chosen.workers or 1, free), free)
        show_plan(trials.run)
        shown = set(trials.ended())
        if shown:
            say(f"Resuming after {len(shown)} of {count} trials")

        def show_news() -> None:
            for name, journal in trials.ended().items():
                if name not in shown:
                    shown.add(name)
                    result = journal.error or describe(journal.latest)
                    say(f"{len(shown)}/{count} {journal.outcome} at step {journal.step}: {result}")

        with polling(show_news):
            search(trials, count)

    best = trials.publish(chosen.output_store)
    say(f"Best is trial {best['trial']}: {describe(best)}")
    say(f"To train it for longer: {' '.join(f'--set {name}={best[name]:.4g}' for name in SPACE)}")
    say(f"Trials:      {chosen.output_store.locate('trials.parquet')}, plotted in scores.png")
    show_outcome(trials.run, best, chosen.output_store.locate(MODEL))
