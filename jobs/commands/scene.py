"""`nightfuse scene`."""

from typing import Annotated

from typer import Argument, Option

from fusion.metrics import select_metrics
from jobs import options
from jobs.output import complain, say
from pipelines.config.jobs import SourceConfig
from pipelines.fuse.single_scene import fuse_files


def scene(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="In the task's order, such as infrared then visible."),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Ends in .png, .jpg, .tif or .mp4.")
    ],
    task: options.Task = None,
    method: Annotated[str | None, Option(metavar="NAME", help="[default: the task's]")] = None,
    settings: options.Settings = None,
    ranges: options.Ranges = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    register: options.Register = None,
    tile: options.Tile = None,
    video_qp: options.VideoQp = None,
    metrics: options.Metrics = None,
) -> None:
    """Fuse one scene, without Ray."""
    flags = options.as_config_keys(locals())
    config = SourceConfig.load(
        None, {key: flags[key] for key in ("task", "range", "bands", "nodata", "register")}
    )
    result = fuse_files(
        sources,
        output,
        config.source_options,
        method=method,
        settings=flags["set"],
        metrics=select_metrics(metrics),
        tile=tile,
        video_qp=video_qp or 0,
    )
    for warning in result.warnings:
        complain(warning, "warning")
    say(f"Wrote {output} ({result.shape[1]}x{result.shape[0]})")
    for name, value in result.scores.items():
        say(f"  {name:<10} {'undefined' if value is None else f'{value:.4f}'}")
