"""`nightfuse scene`."""

from typing import Annotated

from typer import Argument, Option

from fusion.metrics import select_metrics
from fusion.tasks import DEFAULT_TASK, task_named
from jobs import options
from jobs.output import complain, say
from pipelines.single_scene import fuse_files


def scene(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Infrared then visible, or the frames.")
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Ends in .png, .jpg or .tif.")
    ],
    task: options.Task = None,
    method: Annotated[str | None, Option(metavar="NAME", help="[default: the task's]")] = None,
    settings: options.Settings = None,
    ranges: options.Ranges = None,
    metrics: options.Metrics = None,
) -> None:
    """Fuse one scene, without Ray."""
    result = fuse_files(
        sources,
        output,
        task=task_named(task or DEFAULT_TASK),
        method=method,
        settings=options.parse_settings(settings),
        ranges=options.parse_ranges(ranges),
        metrics=select_metrics(metrics),
    )
    for warning in result.warnings:
        complain(warning, "warning")
    say(f"Wrote {output} ({result.shape[1]}x{result.shape[0]})")
    for name, value in result.scores.items():
        say(f"  {name:<10} {'undefined' if value is None else f'{value:.4f}'}")
