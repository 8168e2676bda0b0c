"""`nightfuse train`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from jobs.options import ConfigFile, Flags, takes
from jobs.output import complain, counted, progress, say, say_list
from pipelines.training.config import TrainConfig
from pipelines.training.journal import Journal

if TYPE_CHECKING:
    from pipelines.training.jobs import TrainedModel
    from pipelines.training.run import TrainingRun

_MOST_LISTED = 10


@takes(TrainConfig, without=("task",))
def train(flags: Flags, config: ConfigFile = None) -> None:
    """Train a network on an infrared and visible archive. It needs no labels.

    With --set start=WEIGHTS it fine-tunes that model. The same command resumes a run that was
    killed.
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
            model = train_model(run, chosen.output_store, partial(_show_news, advance))
    show_outcome(run, model)


def _show_news(advance: Callable[[int], None], shown: Journal, journal: Journal) -> None:
    if journal.step != shown.step:
        advance(journal.step - shown.step)
    if journal.start and not shown.start:
        say(f"Start: {describe(journal.start)}")
    for step in sorted(journal.validations.keys() - shown.validations.keys()):
        say(f"Step {step:,}: {describe(journal.validations[step])}")


def show_plan(run: "TrainingRun") -> None:
    hardware, split = run.hardware, run.split
    if hardware.gpus_per_worker and not hardware.has_cuda:
        cause = "the workers' torch cannot use their GPUs"
        complain(f"{cause}, so they train on CPUs: `nightfuse doctor` says why", "warning")
    gpus = f" with {hardware.gpus_per_worker:g} GPU each" if hardware.gpus_per_worker else ""
    say(
        f"{split.reader.store.url}: {counted(len(split.training), 'scene')} to train on, "
        f"{len(split.held_out):,} held out; {counted(run.settings.steps, 'step')} on "
        f"{counted(hardware.workers, 'worker')}{gpus}"
    )


def describe(metrics: Mapping[str, float | None]) -> str:
    names = ("score", "q_g", "viff", "scd", "hot_target", "loss")
    return ", ".join(
        f"{name} {metrics[name]:.3f}" for name in names if metrics.get(name) is not None
    )


def show_outcome(run: "TrainingRun", model: "TrainedModel") -> None:
    say_list("Skipped", run.split.skipped(), _MOST_LISTED)
    for warning in model.warnings:
        complain(warning, "warning")
    flags = f"--method {run.course.trainable.files.method} --set weights={model.location}"
    say(f"TensorBoard: tensorboard --logdir {run.folder.url}")
    say(f"Model:       {model.location}")
    say(f"Use it with: nightfuse fuse INPUT OUTPUT {flags}")
