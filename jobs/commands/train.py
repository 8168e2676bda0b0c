"""`nightfuse train`."""

import shlex
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from jobs.options import ConfigFile, Flags, takes
from jobs.output import complain, counted, progress, say, say_list
from pipelines.training.config import TrainConfig
from pipelines.training.journal import Journal

if TYPE_CHECKING:
    from pipelines.training.delivery import Delivery
    from pipelines.training.run import TrainingRun

_MOST_LISTED = 10


@takes(TrainConfig, without=("task",))
def train(flags: Flags, config: ConfigFile = None) -> None:
    """Train a network on an infrared and visible archive. It needs no labels.

    With --set start=WEIGHTS it fine-tunes that model. --config may be the file of a fuse job. The
    same command resumes a run that was killed.
    """
    from pipelines.training.jobs import planned_training, train_model

    chosen = TrainConfig.load(config, flags)
    with planned_training(chosen) as run:
        show_plan(run)
        earlier = Journal.read(run.folder)
        if earlier.validations:
            say(f"Resuming {run.folder.url}")
        with progress(run.settings.steps, "steps") as advance:
            advance(earlier.step)
            tell = partial(_show_news, run.settings.objective, advance)
            delivery = train_model(run, chosen.output_store, tell)
    journal = Journal.read(run.folder)
    if journal.step < run.settings.steps:
        say(f"Stopped after step {journal.step:,}, as patience={run.settings.patience}")
    say(f"Best is step {journal.best_step:,}: {describe(delivery.metrics, run.settings.objective)}")
    show_outcome(run, delivery)


def _show_news(
    objective: str, advance: Callable[[int], None], shown: Journal, journal: Journal
) -> None:
    if journal.step != shown.step:
        advance(journal.step - shown.step)
    if journal.start and not shown.start:
        say(f"Start: {describe(journal.start, objective)}")
    for step in sorted(journal.validations.keys() - shown.validations.keys()):
        say(f"Step {step:,}: {describe(journal.validations[step], objective)}")


def show_plan(run: "TrainingRun") -> None:
    hardware, trained, held_out = run.hardware, run.card.trained_on, run.card.held_out
    elsewhere = f" in {held_out.archive}" if held_out.archive != trained.archive else ""
    if hardware.gpus_per_worker and not hardware.has_cuda:
        cause = "the workers' torch cannot use their GPUs"
        complain(f"{cause}, so they train on CPUs: `nightfuse doctor` says why", "warning")
    gpus = f" with {hardware.gpus_per_worker:g} GPU each" if hardware.gpus_per_worker else ""
    say(
        f"{run.card.method} on {trained.archive}: {counted(trained.count, 'scene')} to train on, "
        f"{held_out.count:,} held out{elsewhere}; {counted(run.settings.steps, 'step')} on "
        f"{counted(hardware.workers, 'worker')}{gpus}"
    )


def describe(metrics: Mapping[str, float], objective: str) -> str:
    names = dict.fromkeys((objective, "score", "q_g", "viff", "scd", "warm_lost", "loss"))
    return ", ".join(f"{name} {metrics[name]:.3f}" for name in names if name in metrics)


def show_outcome(run: "TrainingRun", delivery: "Delivery") -> None:
    say_list("Skipped", run.split.skipped(), _MOST_LISTED)
    if delivery.replaced:
        say(delivery.replaced)
    for warning in delivery.warnings:
        complain(warning, "warning")
    say(f"TensorBoard: tensorboard --logdir {shlex.quote(run.folder.url)}")
    say(f"Model:       {delivery.location}")
    for objection in delivery.objections:
        say(f"Not recommended: {objection}")
    if not delivery.objections:
        flags = f"--method {run.card.method} --set {shlex.quote(f'weights={delivery.location}')}"
        say(f"Use it with: nightfuse fuse INPUT OUTPUT {flags}")
