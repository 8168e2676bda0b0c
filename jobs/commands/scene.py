"""`nightfuse scene`."""

from typing import Annotated

from typer import Argument, Option

from fusion.quality.health import Doubt, Health
from jobs.options import Flags, takes
from jobs.output import complain, progress, say
from jobs.runs import tell_of_compiling
from pipelines.config.jobs import SceneConfig
from pipelines.fuse.single_scene import fuse_files, temperatures_beside


@takes(SceneConfig, arguments=())
def scene(
    flags: Flags,
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="In the task's order, such as infrared then visible."),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Ends in .png, .jpg, .tif or .mp4.")
    ],
) -> None:
    """Fuse one scene, without Ray."""
    config = SceneConfig.load(None, flags)
    tell_of_compiling()
    result = fuse_files(sources, output, config, progress)
    for warning in result.warnings:
        complain(warning, "warning")
    health = result.health or Health()
    for doubt in filter(health.doubts.__contains__, Doubt):
        by = (
            f" (by {health.offset_px:.1f} pixels)"
            if doubt is Doubt.MISALIGNED and health.offset_px
            else ""
        )
        complain(f"{doubt}: {doubt.meaning}{by}; {doubt.cure}", "doubt")
    say(f"Wrote {output} ({result.shape[1]}x{result.shape[0]})")
    if result.mended:
        say(f"  Mended: {', '.join(result.mended)}.")
    if degrees := result.temperatures:
        span = f"{degrees.lowest:.1f} to {degrees.highest:.1f} °C"
        say(f"Wrote {temperatures_beside(output)} ({span})")
    if health.moved_px:
        say(f"  The bands lay up to {health.moved_px:.2f} pixels off the pan.")
    for name, value in result.scores.items():
        say(f"  {name:<10} {'undefined' if value is None else f'{value:.4f}'}")
